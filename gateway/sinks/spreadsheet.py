"""Samples as CSV that is safe to open in a spreadsheet, and that `import` reads back."""

import math
from collections.abc import Iterable, Iterator, Sequence
from datetime import tzinfo
from itertools import groupby
from operator import attrgetter

from gateway.records import Sample
from gateway.times import iso

#: The endings of the columns that follow each quantity's own.
DETAILS = ("_origin", "_flag", "_measured", "_min", "_max")
_NO_SAMPLE = "," * len(DETAILS)
# What starts a formula, also in full width. The apostrophe is here so that escaping can be undone.
_ESCAPED = tuple("=+-@＝＋－＠'")


def csv_lines(samples: Iterable[Sample], quantities: Sequence[str], zone: tzinfo) -> Iterator[str]:
    """A header, then a line for each station and time, from samples in that order."""
    headings = [csv_cell(name + end) for name in quantities for end in ("", *DETAILS)]
    yield ",".join(["time", "station", *headings]) + "\n"
    for (station, time), group in groupby(samples, attrgetter("station", "time")):
        found = {sample.quantity: sample for sample in group}
        cells = [_cells(found[name]) if name in found else _NO_SAMPLE for name in quantities]
        yield ",".join([iso(time, zone), csv_cell(station), *cells]) + "\n"


def safe_cell(text: str) -> str:
    """Text that a spreadsheet shows and never runs. It still needs CSV quoting."""
    return f"'{text}" if text != text.strip() or text.startswith(_ESCAPED) else text


def original_text(cell: str) -> str:
    """Undoes `safe_cell`, and trims a cell that it did not write."""
    return cell[1:] if cell == safe_cell(cell[1:]) else cell.strip()


def csv_cell(text: str) -> str:
    """`safe_cell`, quoted wherever a spreadsheet of any locale might split it."""
    cell = safe_cell(text)
    return '"' + cell.replace('"', '""') + '"' if any(c in cell for c in ',;"\t\r\n') else cell


def _cells(sample: Sample) -> str:
    raw = ",".join(map(_number, (sample.measured, sample.minimum, sample.maximum)))
    return f"{_number(sample.value)},{sample.origin},{sample.flag:d},{raw}"


def _number(value: float) -> str:
    return str(value) if math.isfinite(value) else ""
