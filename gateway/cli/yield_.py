"""`pondwatch yield`."""

from typing import Any

import click

from forecaster.names import YEARLY_METHOD_NAMES
from gateway.cli.options import json_option
from gateway.cli.table_options import table_argument


@click.command("yield", context_settings={"show_default": True})
@click.option("--year", metavar="COLUMN", help="The column of years, if it is not first.")
@click.option("--target", metavar="COLUMN", help="The column to forecast, if it is not last.")
@click.option(
    "--method",
    type=click.Choice(YEARLY_METHOD_NAMES, case_sensitive=False),
    default="default",
    help="What makes the forecast. All are back-tested.",
)
@click.option("--test-years", type=click.IntRange(3, 50), default=5, help="Years to back-test on.")
@click.option("--seed", type=click.IntRange(0), default=0, help="Starts the papers' networks.")
@json_option
@table_argument
def yield_(method: str, test_years: int, seed: int, as_json: bool, **choices: Any) -> None:
    """Forecast annual yield from a table: year first, factors, then the yield.

    Rows whose yield is blank are forecast.
    """
    from gateway.studies import output
    from gateway.studies.years import yearly_table
    from gateway.studies.yields import describe, study_yield

    study = study_yield(yearly_table(**choices), method, test_years, seed)
    click.echo(output.as_json(study) if as_json else describe(study))
