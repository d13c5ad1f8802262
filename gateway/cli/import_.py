"""`pondwatch import`"""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from gateway.cli.convert import file_options, report_columns
from gateway.cli.options import EXISTING_FILE, config_option

if TYPE_CHECKING:
    from gateway.sources.files import FileOptions


@click.command("import")
@click.argument("files", nargs=-1, required=True, type=EXISTING_FILE)
@config_option
@click.option("--station", help="Whose readings these are. [default: the file's name]")
@file_options
def import_(
    files: tuple[Path, ...], config_path: Path, station: str | None, options: FileOptions
) -> None:
    """Load recorded history into the store, and train on it. It pages nobody."""
    from contextlib import closing
    from itertools import chain

    from msgspec.structs import replace

    from gateway.cli.progress import progress_bar
    from gateway.config.load import load_config
    from gateway.core.history import load_history
    from gateway.sources.files import Recording
    from gateway.store.sorting import SortedReadings

    config = load_config(config_path)
    options = replace(options, fallback_zone=config.timezone, quantities=config.quantities)
    recordings = [Recording(path, options) for path in files]
    for recording in recordings:
        report_columns(recording)
    everything = chain.from_iterable(r.readings(station or r.path.stem) for r in recordings)
    with (
        closing(SortedReadings(everything)) as readings,
        progress_bar("Importing", readings.count) as advance,
    ):
        changed = load_history(config, readings, progress=advance)
    outcome = (
        "the running daemon has taken them"
        if changed is None
        else f"{changed:,} samples are new or changed"
    )
    click.echo(f"Read {readings.count:,} readings; {outcome}.")
