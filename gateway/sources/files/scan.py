"""One pass over a sheet: rows become arrays, kept on disk until the whole file has had its say."""

import pickle
import re
import weakref
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import compress
from operator import itemgetter
from tempfile import SpooledTemporaryFile
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gateway.errors import InputError
from gateway.records import Origin
from gateway.sinks.spreadsheet import original_text
from gateway.sources.files.calendars import DateEvidence
from gateway.sources.files.columns import Column, Vocabulary
from gateway.sources.files.headings import parse_heading
from gateway.sources.files.layout import (
    MAX_PREAMBLE_ROWS,
    Block,
    HeaderFinder,
    has_reading,
    unreadable_time,
)
from gateway.sources.files.numbers import Floats, Numbers, is_number, means_no_value
from gateway.sources.files.options import FileOptions
from gateway.sources.files.stamps import Stamps, shape_of
from gateway.sources.files.text import Row, Sheet
from gateway.sources.files.timing import Cells
from gateway.times import DAY

# What loggers write for "no value". Converted to another unit, nothing could recognise them.
_SENTINELS = (-888.88, -999.0, -999.9, -999.99, -6999.0, -7999.0, -9999.0, -99999.0, -999999.0)
_SUMMARY = re.compile(r"mean|average|total|sum|deviation|serial|min|max|合计|平均|最[大小]", re.I)
_FIRST_RUN = 64
_SAMPLES_A_PART = 32
_SPOOL_MEMORY = 1 << 20


class Part(NamedTuple):
    """Consecutive rows of one block, each with a time and some reading."""

    block: int
    rows: NDArray[np.intp]
    #: Seconds on the file's own clock, in each date order, or once if they all agree.
    local: Floats
    #: NaN where the row states none.
    offsets: Floats
    #: The block's columns by rows, in the file's units.
    values: Floats
    sites: list[str]


class Scan:
    def __init__(self, sheet: Sheet, options: FileOptions) -> None:
        self.vocabulary = Vocabulary(options)
        self.finder = HeaderFinder(self.vocabulary)
        self.dates = DateEvidence()
        self.blocks: dict[Block, int] = {}
        #: Some values of each column that has any, by block and place.
        self.samples: dict[tuple[int, int], list[Floats]] = defaultdict(list)
        #: The blocks that have a time with no offset beside it.
        self.unzoned: set[int] = set()
        #: Enough of the places named to tell whether there are several.
        self.sites: set[str] = set()
        self.first_offset: float | None = None
        self._skipped: Counter[str] = Counter()
        self._examples: dict[str, str] = {}
        self._numbers = Numbers(options.decimal, sheet.comma_separated)
        self._site = ""
        self._last_stamp: tuple[Floats, float] | None = None
        self._spool = SpooledTemporaryFile(_SPOOL_MEMORY)  # noqa: SIM115
        weakref.finalize(self, self._spool.close)
        self._positions: list[int] = []
        self._read(sheet)

    def parts(self, backwards: bool = False) -> Iterator[Part]:
        for position in self._positions[:: -1 if backwards else 1]:
            self._spool.seek(position)
            yield pickle.load(self._spool)

    @property
    def notes(self) -> list[str]:
        return [
            f"skipped {what}: {count:,}, the first in {self._examples[what]}"
            for what, count in self._skipped.items()
        ]

    def _read(self, sheet: Sheet) -> None:
        block, before, run = None, 0, _FIRST_RUN
        for rows in sheet.batches:
            at = 0
            while at < len(rows):
                if block is None:
                    block, run = self.finder.offer(before + at + 1, rows[at]), _FIRST_RUN
                    at += block is None
                    continue
                self._numbers.learn(rows, at)
                # Runs start short and double, so that frequent headers waste little work.
                ahead, run = rows[at : at + run], min(2 * run, 1 << 20)
                taken = self._take(block, ahead, before + at + 1)
                at += taken
                block = block if taken == len(ahead) else None
            before += len(rows)
            if before > MAX_PREAMBLE_ROWS and block and not any(b.columns for b in self.blocks):
                return
        self.finder.finish()

    def _take(self, block: Block, rows: list[Row], first: int) -> int:
        """Reads rows up to the next header, and returns how many that was."""
        index = self.blocks.setdefault(block, len(self.blocks))
        stamps = block.timing.stamps(_cells_of(rows, len(block.headings)))
        end = len(rows)
        for at in np.flatnonzero(np.isnan(stamps.days[0])).tolist():
            if self.finder.is_header(rows[at]):
                end = at
                break
            self._untimed(block, rows[at], first + at, stamps, at)
        timed = np.flatnonzero(~np.isnan(stamps.days[0, :end]))
        if len(timed):
            self._last_stamp = stamps.days[:, timed[-1]], stamps.seconds[timed[-1]]
            kept = rows if len(timed) == len(rows) else [rows[at] for at in timed.tolist()]
            local = stamps.days[:, timed] * DAY + stamps.seconds[timed]
            self._keep(block, index, kept, timed + first, local, stamps.offsets[timed])
        return end

    def _untimed(self, block: Block, row: Row, number: int, stamps: Stamps, at: int) -> None:
        """A row with no time is harmless unless it has readings."""
        self.finder.read_note(row)
        if not has_reading(row, (column.place for column in block.columns)):
            return
        time = block.timing.quote(row)
        if block.timing.clock and not row[block.timing.date[0]].strip() and shape_of(time).clock:
            # People write a date once, above the rest of its day.
            before = (stamps.days[:, at - 1], stamps.seconds[at - 1]) if at else self._last_stamp
            if before and not np.isnan(before[0][0]) and stamps.seconds[at] >= before[1]:
                stamps.days[:, at] = before[0]
                return
        if _SUMMARY.search(" ".join(row)) and not shape_of(row[block.timing.date[0]]).date:
            return
        if re.search(r"\d", time) and not shape_of(time).date:
            raise unreadable_time(number, time)
        self._skip("rows with no time", f"row {number}")

    def _keep(
        self,
        block: Block,
        index: int,
        rows: list[Row],
        numbers: NDArray[np.intp],
        local: Floats,
        offsets: Floats,
    ) -> None:
        if not block.columns:
            if any(map(is_number, rows[0])):
                self._skip(
                    "rows under a header with no known quantity", f"row {numbers[0]}", len(rows)
                )
            return
        _check_widths(block, rows, numbers)
        cells = _cells_of(rows, len(block.headings))
        values = np.array([self._values(block, column, cells, numbers) for column in block.columns])
        sites = self._sites(cells(block.site[0])) if block.site else []
        known = ~np.isnan(values)
        if not (filled := known.any(axis=0)).any():
            return
        for column, column_values, present in zip(block.columns, values, known, strict=True):
            if len(found := column_values[present]):
                self.samples[index, column.place].append(
                    found[:: len(found) // _SAMPLES_A_PART + 1].copy()
                )
        local[:, np.isinf(offsets)] = np.inf
        places = np.flatnonzero(filled)
        local, offsets = local[:, filled], offsets[filled]
        self.dates.see(
            local,
            lambda at: f"{block.timing.quote(rows[places[at]])!r} in row {numbers[places[at]]}",
        )
        if np.isnan(offsets).any():
            self.unzoned.add(index)
        elif self.first_offset is None:
            self.first_offset = float(offsets[0])
        local = local[:1] if (local == local[0]).all() else local
        self._positions.append(self._spool.tell())
        pickle.dump(
            Part(
                index,
                numbers[filled],
                local,
                offsets,
                values[:, filled],
                list(compress(sites, filled)),
            ),
            self._spool,
        )

    def _values(
        self, block: Block, column: Column, cells: Cells, numbers: NDArray[np.intp]
    ) -> Floats:
        written = _measurements(block, column, cells)
        values = self._numbers.column(written)
        if len(gaps := np.flatnonzero(np.isnan(values)).tolist()):
            odd = {cell for cell in {written[at] for at in gaps} if not means_no_value(cell)}
            places = [at for at in gaps if written[at] in odd] if odd else []
            if places:
                values[places] = self._numbers.column(
                    [_without_unit(written[at], column) for at in places]
                )
            if places := [at for at in places if np.isnan(values[at])]:
                example = f"row {numbers[places[0]]} ({written[places[0]].strip()[:40]!r})"
                self._skip(
                    f"cells of {block.label(column.place)!r} that are not numbers",
                    example,
                    len(places),
                )
        if not column.tidy:
            values[np.isin(values, _SENTINELS)] = np.nan
        return values

    def _sites(self, cells: Sequence[str]) -> list[str]:
        """A name holds until the next one, as in merged cells."""
        names = {cell: original_text(cell) for cell in set(cells)}
        if len(self.sites) < 2:
            self.sites |= set(names.values()) - {""}
        sites = []
        for cell in cells:
            self._site = names[cell] or self._site
            sites.append(self._site)
        return sites

    def _skip(self, what: str, example: str, count: int = 1) -> None:
        self._skipped[what] += count
        self._examples.setdefault(what, example)


def _cells_of(rows: list[Row], width: int) -> Cells:
    if min(map(len, rows)) < width:
        for row in rows:
            row += [""] * (width - len(row))
    return cache(lambda place: list(map(itemgetter(place), rows)))


def _check_widths(block: Block, rows: list[Row], numbers: NDArray[np.intp]) -> None:
    """Cells beyond the header may mean that others have slipped into the wrong columns."""
    width = len(block.headings)
    if max(map(len, rows)) <= width:
        return
    # After a last column of readings, words can only be a remark.
    remarks_allowed = any(column.place == width - 1 for column in block.columns)
    for number, row in zip(numbers.tolist(), rows, strict=True):
        extra = [cell for cell in row[width:] if cell.strip()]
        if extra and (not remarks_allowed or is_number(extra[0])):
            raise InputError(
                f"row {number} has {len(row)} cells under {width} headings; "
                "put quotes around any cell with a comma in it, or head the other columns"
            )


def _measurements(block: Block, column: Column, cells: Cells) -> list[str]:
    """In our own export, an estimate gives way to what was measured, if anything was."""
    name, values = column.quantity.name, cells(column.place)
    places = {heading.casefold(): at for at, heading in enumerate(block.headings)}
    if f"{name}_origin" not in places:
        return values
    origins = cells(places[f"{name}_origin"])
    raw = cells(places[f"{name}_measured"]) if f"{name}_measured" in places else None
    return [
        value
        if origin.strip().casefold() == Origin.MEASURED and (raw is None or raw[at])
        else raw[at]
        if raw
        else ""
        for at, (value, origin) in enumerate(zip(values, origins, strict=True))
    ]


def _without_unit(cell: str, column: Column) -> str:
    """The number in a cell such as "7.5 mg/L", if that is the column's unit."""
    found = re.fullmatch(r"\s*([-+]?[\d.,]+)\s*(\D.{0,15})", cell)
    unit = parse_heading(found[2]) if found else None
    expected = parse_heading(column.unit or column.quantity.unit).unit
    return found[1] if found and unit and not unit.key and unit.unit == expected != "" else ""
