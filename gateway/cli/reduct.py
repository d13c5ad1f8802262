"""`pondwatch reduct`."""

from typing import Any

import click

from gateway.cli.options import json_option
from gateway.cli.table_options import table_argument

_SHARE = click.FloatRange(0, 1)


@click.command(context_settings={"show_default": True})
@click.option("--decision", "--target", metavar="COLUMN", help="The decision, if it is not last.")
@click.option(
    "--discretise",
    "--discretize",
    "way",
    type=click.Choice(["width", "frequency", "entropy", "change"], case_sensitive=False),
    default="frequency",
    help="Cut numbers by equal width, equal frequency, entropy, or change on the row before.",
)
@click.option("--bins", type=click.IntRange(2, 100), default=3, help="Levels to cut numbers into.")
@click.option("--min-confidence", type=_SHARE, default=0.0, help="Hide rules less sure than this.")
@click.option("--min-coverage", type=_SHARE, default=0.0, help="Hide rules that explain less.")
@click.option("--matrix", is_flag=True, help="List the discernibility matrix.")
@json_option
@table_argument
def reduct(as_json: bool, **choices: Any) -> None:
    """Find the columns that decide a table's last column, and the rules they give."""
    from gateway.studies import output
    from gateway.studies.reduct import describe, reduce_table

    result = reduce_table(**choices)
    click.echo(output.as_json(result) if as_json else describe(result))
