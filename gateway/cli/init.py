"""`pondwatch init`"""

from pathlib import Path

import click

from gateway.cli.options import config_option


@click.command()
@config_option
@click.option("--site", default="farm", show_default=True, help="The farm's name.")
@click.option("--timezone", metavar="ZONE", help="Such as Asia/Kolkata. [default: this computer's]")
def init(config_path: Path, site: str, timezone: str | None) -> None:
    """Write a starter config."""
    import json
    from importlib.resources import files
    from string import Template

    from tzlocal import get_localzone_name

    from gateway.config import Config, Station
    from gateway.config.load import time_zone

    timezone = timezone or get_localzone_name() or "UTC"
    Config(site=site, timezone=time_zone(timezone), stations={"pond1": Station()})
    starter = Template(files("gateway.config").joinpath("starter.toml").read_text(encoding="utf-8"))
    text = starter.substitute(
        site=json.dumps(site, ensure_ascii=False), timezone=json.dumps(timezone)
    )
    if config_path.exists():
        raise click.ClickException(f"{config_path} already exists; give another name with -c")
    config_path.parent.mkdir(parents=True, exist_ok=True)
    config_path.write_text(text, encoding="utf-8")
    click.echo(f"Wrote {config_path}. Add your probes, then run: pondwatch check -c {config_path}")
