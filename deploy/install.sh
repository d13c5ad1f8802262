#!/bin/sh
# Installs or upgrades Pondwatch on Raspberry Pi OS or Debian, from the checkout that holds this file.
set -eu
umask 022

usage() {
    cat <<END
Usage: sudo sh deploy/install.sh [--broker] [--root DIR]

Run it again to upgrade. It never changes your config, passwords or data.

  --broker    Also set up Mosquitto, for loggers and relays that use MQTT.
  --root DIR  Install under DIR instead of /, without packages and without starting anything.
END
}

fail() {
    echo "install.sh: $*" >&2
    exit 1
}

read_options() {
    broker='' root=''
    while [ $# -gt 0 ]; do
        case $1 in
            --broker) broker=yes ;;
            --root)
                [ -n "${2:-}" ] || fail "--root needs a folder"
                root=$(realpath -m "$2") && shift
                ;;
            -h | --help) usage && exit ;;
            *) usage >&2 && fail "unknown option $1" ;;
        esac
        shift
    done
    root=${root%/}
    case $root in *[!A-Za-z0-9/._-]*) fail "--root takes only letters, digits and / . _ -" ;; esac
    [ -n "$root" ] || [ "$(id -u)" = 0 ] || fail "run it with sudo, or try it out with --root DIR"

    source=$(realpath "$(dirname "$0")/..")
    python=${PYTHON:-python3}
    opt=$root/opt/pondwatch etc=$root/etc/pondwatch data=$root/var/lib/pondwatch
    config=$etc/pondwatch.toml
    # Empty where there are no services of ours to control. Tests put a stand-in here.
    systemctl=${SYSTEMCTL:-}
    if [ -z "$root" ] && [ -d /run/systemd/system ]; then systemctl=systemctl; fi
}

install_packages() {
    wanted="python3-venv${broker:+ mosquitto}"
    if [ "$(dpkg --print-architecture)" = armhf ]; then
        wanted="$wanted libopenblas0 gcc python3-dev"
    fi
    missing=
    for package in $wanted; do
        dpkg-query -Wf '${Status}' "$package" 2>/dev/null | grep -q ' installed' ||
            missing="$missing $package"
    done
    [ -n "$missing" ] || return 0
    apt-get update -qq
    # shellcheck disable=SC2086
    DEBIAN_FRONTEND=noninteractive apt-get install -qq --yes --no-install-recommends $missing
}

# Each state of the source gets a folder of its own, so the running one is never half replaced.
build_release() {
    "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' ||
        fail "Python 3.11 or later is needed, as in Raspberry Pi OS bookworm or later"
    release=$opt/releases/$(fingerprint)
    [ ! -e "$release/complete" ] || return 0
    echo "Building $release"
    "$python" -m venv --clear "$release"
    "$release/bin/python" -m pip install --quiet --disable-pip-version-check --no-cache-dir \
        --only-binary numpy --constraint "$source/constraints.txt" "$source" ||
        { rm -rf "$release" && fail "pip failed; what was installed before is unchanged"; }
    sync -f "$release"
    touch "$release/complete"
}

fingerprint() (
    cd "$source"
    {
        "$python" -c 'import sys; print(sys.version_info[:2])'
        find gateway forecaster sim pyproject.toml constraints.txt -type f ! -name '*.pyc' \
            -exec sha256sum {} + | LC_ALL=C sort
    } | sha256sum | cut -c 1-12
)

add_user() {
    install -D -m 644 "$source/deploy/systemd/pondwatch.sysusers" "$root/etc/sysusers.d/pondwatch.conf"
    systemd-sysusers --root="$root/" "$root/etc/sysusers.d/pondwatch.conf"
}

# Gives files to a user of the root being installed, who need not exist on this machine.
give() {
    owner=$(grep "^$1:" "$root/etc/passwd" | cut -d: -f3)
    group=$(grep "^$2:" "$root/etc/group" | cut -d: -f3)
    shift 2
    [ "$(id -u)" != 0 ] || chown -hR "$owner:$group" "$@"
}

write_config() {
    install -d -m 750 "$data"
    give pondwatch pondwatch "$data"
    # Files that are added later take the folder's group, so the service can read them.
    install -d -m 2750 "$etc" "$etc/secrets"
    if [ ! -e "$config" ]; then
        rm -f "$config.new"
        "$release/bin/pondwatch" init -c "$config.new" >/dev/null
        sed -i "s|^data_dir = .*|data_dir = \"$data\"|" "$config.new"
        chmod 640 "$config.new"
        mv "$config.new" "$config"
    fi
    make_secret page
    give root pondwatch "$etc"
}

make_secret() {
    [ -s "$etc/secrets/$1" ] ||
        (umask 027 && "$python" -c 'import secrets; print(secrets.token_hex(8))' >"$etc/secrets/$1")
}

# Like the config, the broker's files are the owner's to edit once they exist.
set_up_broker() {
    folder=$root/etc/mosquitto/pondwatch
    settings=$root/etc/mosquitto/conf.d/pondwatch.conf
    install -d "$folder" "$(dirname "$settings")"
    make_secret mqtt
    if [ ! -s "$folder/passwords" ]; then
        # Hashed in place, because a password on a command line is there for all to see.
        (umask 077 && echo "pondwatch:$(cat "$etc/secrets/mqtt")" >"$folder/passwords.new")
        mosquitto_passwd -U "$folder/passwords.new"
        mv "$folder/passwords.new" "$folder/passwords"
    fi
    [ -e "$folder/acl" ] || install -m 600 "$source/deploy/mosquitto/acl" "$folder/acl"
    give mosquitto mosquitto "$folder"
    if [ ! -e "$settings" ]; then
        place mosquitto/pondwatch.conf "$settings" 644
        [ -z "$systemctl" ] || "$systemctl" restart mosquitto
    fi
}

# Copies a file from deploy/, with the paths in it moved under the root.
place() {
    sed -E "s#/(etc|opt|var/lib)/(pondwatch|mosquitto)#$root&#g" "$source/deploy/$1" |
        install -D -m "$3" /dev/stdin "$2"
}

switch_over() {
    "$release/bin/pondwatch" check --offline -c "$config" >/dev/null ||
        fail "this version does not accept $config; what was installed before is unchanged"
    unit=$root/etc/systemd/system/pondwatch.service
    previous=$(readlink "$opt/current" || true)
    old_unit=$(cat "$unit" 2>/dev/null || true)

    place pondwatch.sh "$root/usr/local/bin/pondwatch" 755
    place systemd/pondwatch.service "$unit" 644
    point_at "$release"
    systemctl --quiet --root="$root/" enable pondwatch

    # A restart runs the aerators for a while, so it is not done for nothing.
    action=restart
    if [ "$previous" = "$release" ] && [ "$old_unit" = "$(cat "$unit")" ]; then action=start; fi
    start_service "$action" || go_back
    if [ "$previous" != "$release" ]; then
        find "$opt/releases" -mindepth 1 -maxdepth 1 ! -path "$release" ! -path "$previous" \
            -exec rm -rf {} +
    fi
}

point_at() {
    ln -sfn "$1" "$opt/current.new"
    mv -T "$opt/current.new" "$opt/current"
}

# Returns once the daemon says that it is watching, or has failed.
start_service() {
    [ -z "$systemctl" ] || { "$systemctl" daemon-reload && "$systemctl" "$1" pondwatch; }
}

go_back() {
    advice="see: journalctl -u pondwatch -n 50"
    if [ -n "$previous" ] && [ -n "$old_unit" ]; then
        point_at "$previous"
        printf '%s\n' "$old_unit" >"$unit"
        start_service restart && fail "the new version did not start, so the old one is back; $advice"
    fi
    fail "Pondwatch did not start, and NOTHING IS BEING WATCHED; $advice"
}

read_options "$@"
[ -n "$root" ] || install_packages
mkdir -p "$opt/releases"
exec 9>"$opt/install.lock"
flock -n 9 || fail "another installation is under way"
build_release
add_user
write_config
[ -z "$broker" ] || set_up_broker
switch_over

state="is installed, but has not been started"
[ -z "$systemctl" ] || state="is running"
cat <<END
Pondwatch $state.
  Config:  $config
  Data:    $data
Describe your ponds and your phone in the config, as docs/install.md shows. Then:
  sudo pondwatch check && sudo systemctl reload pondwatch && sudo pondwatch test-alarm
END
