"""A plain table: named columns of numbers and words."""

import csv
from pathlib import Path
from typing import NamedTuple


class Table(NamedTuple):
    columns: list[str]
    rows: list[list[float | str | None]]


def read_table(path: Path) -> Table:
    with path.open(encoding="utf-8-sig", newline="") as file:
        columns, *rows = csv.reader(file)
    return Table(columns, [[_value(cell) for cell in row] for row in rows if any(row)])


def _value(cell: str) -> float | str | None:
    try:
        return float(cell)
    except ValueError:
        return cell or None
