"""`pondwatch run`"""

import logging
import os
from pathlib import Path

import click

from gateway.cli.options import config_option


@click.command()
@config_option
@click.option("-v", "--verbose", is_flag=True, help="Log in more detail.")
def run(config_path: Path, verbose: bool) -> None:
    """Run the daemon. SIGTERM stops it, and SIGHUP reloads the config."""
    from gateway.daemon.daemon import ThreadDiedError
    from gateway.daemon.service import serve

    # The journal adds its own times.
    time = "" if "JOURNAL_STREAM" in os.environ else "%(asctime)s "
    logging.basicConfig(format=f"{time}%(levelname)s %(message)s")
    # Only our own logs are detailed, because those of libraries can hold secrets.
    logging.getLogger("gateway").setLevel(logging.DEBUG if verbose else logging.INFO)
    logging.getLogger("apscheduler").setLevel(logging.ERROR)
    try:
        serve(config_path)
    except ThreadDiedError as error:
        raise click.ClickException(str(error)) from None
