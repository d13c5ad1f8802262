"""Delimited text or an HTML table, as rows of cells."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from html.parser import HTMLParser
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from charset_normalizer import from_bytes

from gateway.errors import InputError

MAX_LINE_CHARACTERS = 65_536
MAX_COLUMNS = 1000

Row = list[str]

_CHUNK = 1 << 17
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "cp1252", "gb2312"]
_DELIMITERS = "\t;|,"
_NUMBER_OR_TIME = re.compile(r"\s*[-+]?\d[-+\d:/.TZ ]*(,\d+)?\s*")


class Sheet(NamedTuple):
    name: str
    batches: Iterator[list[Row]]
    #: Where commas part the cells, 1.234 has a decimal point.
    comma_separated: bool = False


def text_sheet(path: Path) -> Sheet:
    chunks = _chunks(path, _encoding(path))
    head = next(chunks, "").lstrip("\ufeff")
    if re.match(r"\s*<(!doctype|html|head|meta|table|\?xml)", head, re.IGNORECASE):
        return Sheet("", _html_batches(chain([head], chunks)))
    delimiter = _delimiter(head)
    return Sheet("", _delimited_batches(chain([head], chunks), delimiter), delimiter == ",")


def check_width(width: int) -> None:
    if width > MAX_COLUMNS:
        raise InputError(f"it has {width:,} columns; the limit is {MAX_COLUMNS:,}")


def _encoding(path: Path) -> str:
    with path.open("rb") as file:
        head = file.read(_CHUNK) + file.readline(_CHUNK)
        # In UTF-16 a line end has a second byte.
        head += file.read(len(head) % 2).strip(bytes(range(1, 256)))
    match = from_bytes(head, cp_isolation=_ENCODINGS, threshold=1.0).best()
    if match is None:
        raise InputError("it is neither text nor a workbook; export it as CSV in UTF-8")
    return match.encoding


def _chunks(path: Path, encoding: str) -> Iterator[str]:
    """Runs of whole lines, never cut inside quotes."""
    with path.open(encoding=encoding, errors="replace") as file:
        while chunk := file.read(_CHUNK):
            lines = [chunk, file.readline(MAX_LINE_CHARACTERS + 1)]
            quotes, spare = chunk.count('"') + lines[1].count('"'), MAX_LINE_CHARACTERS
            while quotes % 2 and spare > 0 and (line := file.readline(MAX_LINE_CHARACTERS + 1)):
                lines.append(line)
                quotes, spare = quotes + line.count('"'), spare - len(line)
            # A power cut leaves NULs in a log, and DOS ends a file with Ctrl-Z.
            yield "".join(lines).replace("\0", "").replace("\x1a", "")


def _delimiter(head: str) -> str:
    """The one that leaves the most whole numbers and times, then the most even rows."""
    if declared := re.match(r'"?sep=(.)"?$', head, re.IGNORECASE | re.MULTILINE):
        return declared[1] if declared[1] in _DELIMITERS else ","
    lines = [line[:4096] for line in head.split("\n")]
    sample = lines[:40] + lines[40:][-40:]

    def fit(delimiter: str) -> tuple[int, int]:
        split = (next(csv.reader([line], delimiter=delimiter), []) for line in sample)
        rows = [row for row in split if len(row) > 1]
        whole = sum(bool(_NUMBER_OR_TIME.fullmatch(cell)) for row in rows for cell in row)
        return whole, max(Counter(map(len, rows)).values(), default=0)

    return max(_DELIMITERS, key=fit)


def _delimited_batches(chunks: Iterator[str], delimiter: str) -> Iterator[list[Row]]:
    before = 0
    for chunk in chunks:
        lines = io.StringIO(chunk).readlines()
        if max(map(len, lines), default=0) > MAX_LINE_CHARACTERS:
            raise InputError(f"it has a line over the limit of {MAX_LINE_CHARACTERS:,} characters")
        try:
            rows = list(csv.reader(lines, delimiter=delimiter, skipinitialspace=True))
        except csv.Error:
            raise InputError(f"a quote after row {before + 1} is never closed") from None
        check_width(max(map(len, rows), default=0))
        if len(rows) < len(lines):
            _check_quotes(rows, before, delimiter)
        before += len(rows)
        yield rows


def _check_quotes(rows: list[Row], before: int, delimiter: str) -> None:
    """A stray quote turns the rows after it into one cell, which would lose them unnoticed."""
    width = Counter(len(row) for row in rows if row).most_common(1)[0][0]
    for number, row in enumerate(rows, before + 1):
        later_lines = (line for cell in row for line in islice(cell.split("\n"), 1, None))
        if any(
            line.count(delimiter) >= max(width - 1, 1) and re.search(r"\d", line)
            for line in later_lines
        ):
            raise InputError(f"row {number} opens a quote that it does not close; remove it")


class _HtmlTable(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.rows: list[Row] = [[]]
        self._in_cell = False

    def handle_starttag(self, tag: str, attrs: object) -> None:
        if tag == "tr":
            self.rows.append([])
        elif tag in ("td", "th"):
            self.rows[-1].append("")
            check_width(len(self.rows[-1]))
        if tag in ("tr", "td", "th"):
            self._in_cell = tag != "tr"

    def handle_endtag(self, tag: str) -> None:
        self._in_cell &= tag not in ("td", "th", "tr", "table")

    def handle_data(self, data: str) -> None:
        if self._in_cell and len(self.rows[-1][-1]) < MAX_LINE_CHARACTERS:
            self.rows[-1][-1] += data


def _html_batches(chunks: Iterator[str]) -> Iterator[list[Row]]:
    table = _HtmlTable()
    for chunk in chunks:
        try:
            table.feed(chunk)
        except AssertionError:
            raise InputError("its HTML is damaged; export it as CSV") from None
        if len(table.rawdata) > 16 * _CHUNK:
            raise InputError("its HTML has a tag that never ends; export it as CSV")
        yield table.rows[:-1]
        del table.rows[:-1]
    yield table.rows
