#!/bin/sh
# Installs the Debian packages that tests run against, where that needs no password.
set -eu
PATH="$PATH:/usr/sbin"
missing=
for pair in mosquitto:mosquitto influxd:influxdb chromium:chromium mbpoll:mbpoll \
    openssl:openssl shellcheck:shellcheck systemd-analyze:systemd git:git; do
    command -v "${pair%:*}" >/dev/null || missing="$missing ${pair#*:}"
done
[ -n "$missing" ] || exit 0
if [ "$(id -u)" != 0 ] || ! command -v apt-get >/dev/null; then
    echo "For the integration tests, run: sudo apt-get install$missing" >&2
    exit 1
fi
export DEBIAN_FRONTEND=noninteractive
apt-get update -qq
# shellcheck disable=SC2086
apt-get install -qq --yes --no-install-recommends $missing >/dev/null
