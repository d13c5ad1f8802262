"""Any file as sheets of text cells, whatever its name ends in."""

import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from itertools import islice
from pathlib import Path

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetVisibleEnum

from gateway.errors import InputError
from gateway.sources.files.text import Row, Sheet, check_width, text_sheet

MAX_FILE_BYTES = 2_000_000_000
#: Unpacked. A sheet is held in memory whole.
MAX_WORKBOOK_BYTES = 100_000_000

_WORKBOOK_MARKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_BATCH_ROWS = 2000


def read_sheets(path: Path, wanted: str | None) -> Iterator[Sheet]:
    """A workbook's visible sheets or the wanted one; a text file is one sheet."""
    if path.exists() and not path.is_file():
        raise InputError("it is not a regular file; save it to one first")
    _check_size(path.stat().st_size, MAX_FILE_BYTES)
    with path.open("rb") as file:
        is_workbook = file.read(4) in _WORKBOOK_MARKS
    if is_workbook:
        yield from _workbook_sheets(path, wanted)
    else:
        yield text_sheet(path)


@contextmanager
def errors_naming(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _check_size(size: int, limit: int) -> None:
    if size > limit:
        raise InputError(f"it holds {size:,} bytes, over the limit of {limit:,}; split it")


@contextmanager
def _damage_explained() -> Iterator[None]:
    try:
        yield
    except (CalamineError, zipfile.BadZipFile) as error:
        raise InputError(
            f"it cannot be opened as a workbook ({error}); unzip it, or export it as CSV"
        ) from None


def _workbook_sheets(path: Path, wanted: str | None) -> Iterator[Sheet]:
    with _damage_explained(), path.open("rb") as file:
        _check_size(_unpacked_size(path), MAX_WORKBOOK_BYTES)
        workbook = CalamineWorkbook.from_filelike(file)
    for name in _sheet_names(workbook, wanted):
        yield Sheet(name, _batches(workbook, name))


def _unpacked_size(path: Path) -> int:
    if not zipfile.is_zipfile(path):
        return path.stat().st_size
    with zipfile.ZipFile(path) as archive:
        return sum(member.file_size for member in archive.infolist())


def _sheet_names(workbook: CalamineWorkbook, wanted: str | None) -> list[str]:
    sheets = workbook.sheets_metadata
    if wanted is None:
        return [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
    if names := [sheet.name for sheet in sheets if sheet.name.casefold() == wanted.casefold()]:
        return names
    raise InputError(f"it has no sheet {wanted!r}; use one of: {', '.join(workbook.sheet_names)}")


def _batches(workbook: CalamineWorkbook, name: str) -> Iterator[list[Row]]:
    with _damage_explained():
        sheet: CalamineSheet = workbook.get_sheet_by_name(name)
    check_width(sheet.width)
    rows = sheet.iter_rows() if sheet.height else iter(())
    while batch := [list(map(_cell_text, row)) for row in islice(rows, _BATCH_ROWS)]:
        yield batch


def _cell_text(cell: object) -> str:
    if isinstance(cell, float):
        text = repr(cell).removesuffix(".0")
        # A fourth decimal shows that the point does not mark thousands.
        return text + "0" if text[-4:-3] == "." and text[-3:].isdigit() else text
    if isinstance(cell, timedelta):
        return (datetime.min + cell % timedelta(days=1)).time().isoformat()  # noqa: DTZ901
    return str(cell)
