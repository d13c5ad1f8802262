"""A recording as tidy CSV."""

from collections.abc import Iterator

import msgspec
import numpy as np

from gateway.sinks.spreadsheet import csv_cell
from gateway.sources.files.numbers import Floats
from gateway.sources.files.recording import Recording
from gateway.times import MINUTE


def tidy_csv(recording: Recording) -> Iterator[bytes]:
    """UTF-8, many lines at a time: `time` with its offset, then quantities, in the file's order."""
    station = ["station"] if recording.names_stations else []
    yield (",".join(["time", *station, *recording.quantities]) + "\n").encode()
    for batch in recording.batches():
        columns = [_stamps(batch.times, batch.offsets), _numbers(batch.values)]
        if station:
            cells = {name: csv_cell(name).encode() for name in set(batch.stations)}
            columns.insert(1, [cells[name] for name in batch.stations])
        yield b"\n".join(map(b",".join, zip(*columns, strict=True))) + b"\n"


def _numbers(values: Floats) -> list[bytes]:
    # The JSON encoder writes the same shortest digits as repr, several times faster.
    rows = msgspec.json.encode(values.T.tolist())
    return rows[2:-2].replace(b"null", b"").split(b"],[")


def _stamps(times: Floats, offsets: Floats) -> list[bytes]:
    local = np.rint((times + offsets) * 1000).astype(np.int64)
    width = len("1970-01-01T00:00:00.000" if (local % 1000).any() else "1970-01-01T00:00:00")
    distinct, inverse = np.unique(offsets, return_inverse=True)
    suffixes = np.array([_offset_text(int(offset)) for offset in distinct], "S")
    clock = local.astype("datetime64[ms]").astype("S23").astype(f"S{width}")
    stamps: list[bytes] = np.char.add(clock, suffixes[inverse]).tolist()
    return stamps


def _offset_text(offset: int) -> str:
    minutes, seconds = divmod(abs(offset), MINUTE)
    text = f"{'-' if offset < 0 else '+'}{minutes // 60:02}:{minutes % 60:02}"
    return f"{text}:{seconds:02}" if seconds else text
