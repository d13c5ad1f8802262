"""A file of timed readings."""

import csv
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

from gateway.errors import InputError
from gateway.records import Reading
from gateway.sources.files.options import FileOptions


class Recording:
    def __init__(self, path: Path, options: FileOptions) -> None:
        self.path = path
        with path.open(encoding="utf-8-sig", newline="") as file:
            first = next(csv.DictReader(file))
        self.quantities = [name for name in first if name in options.quantities]
        self.taken = {name: name for name in ("time", *self.quantities)}
        self.left = {name: "not a quantity" for name in first if name not in self.taken}
        self.notes: list[str] = []
        zone = options.timezone or datetime.fromisoformat(first["time"]).tzinfo
        if not (zone or options.fallback_zone):
            raise InputError(f"{path}: its times have no zone; give --timezone")
        self.zone = zone or options.fallback_zone or UTC

    def readings(self, station: str) -> Iterator[Reading]:
        with self.path.open(encoding="utf-8-sig", newline="") as file:
            for row in csv.DictReader(file):
                time = datetime.fromisoformat(row["time"])
                time = time.replace(tzinfo=time.tzinfo or self.zone)
                if values := {name: float(row[name]) for name in self.quantities if row[name]}:
                    yield Reading(row.get("station") or station, time.timestamp(), values)
