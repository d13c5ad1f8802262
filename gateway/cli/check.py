"""`pondwatch check`"""

from pathlib import Path

import click

from gateway.cli.options import config_option

_MARKS = {True: ("ok  ", "green"), None: ("note", "yellow"), False: ("FAIL", "red")}


@click.command()
@config_option
@click.option("--offline", is_flag=True, help="Check the file only, and try no connection.")
def check(config_path: Path, offline: bool) -> None:
    """Test the config and every connection that it names."""
    from gateway.config.load import load_config
    from gateway.daemon.checkup import findings, validate

    config = load_config(config_path)
    validate(config)
    _show("config", True, f"{config_path}: site {config.site}, stations: {len(config.stations)}")
    failures = 0
    for what, well, detail in () if offline else findings(config):
        _show(what, well, detail)
        failures += well is False
    if failures:
        raise SystemExit(1)


def _show(what: str, well: bool | None, detail: str) -> None:
    mark, colour = _MARKS[well]
    click.echo(f"{click.style(mark, fg=colour)}  {what}: {detail}")
