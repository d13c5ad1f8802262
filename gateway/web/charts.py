"""Lays out a quantity's past and forecast as SVG paths on a square that the page stretches."""

import math
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime, tzinfo
from itertools import groupby
from typing import NamedTuple

from gateway.alarms.messages import Limit
from gateway.records import Forecast, Origin, Sample
from gateway.times import DAY, HOUR, STEP

SIDE = 1000

Point = tuple[float, float]


class Tick(NamedTuple):
    #: In percent from the left or from the top.
    at: float
    label: str


class Chart:
    def __init__(
        self,
        quantity: str,
        samples: Iterable[Sample],
        forecast: Forecast | None,
        limits: Iterable[Limit],
        start: float,
        now: float,
    ) -> None:
        self.quantity = quantity
        self.samples = [
            sample
            for sample in samples
            if sample.quantity == quantity and start <= sample.time <= now
        ]
        self.ahead = _ahead(forecast, quantity, now)
        self.start = start
        self.now = now
        self.end = self.ahead[-1][0] if self.ahead else now

        values = [sample.value for sample in self.samples if math.isfinite(sample.value)]
        values += [value for _, *band in self.ahead for value in band]
        self.empty = not values
        own_limits = [limit for limit in limits if limit.quantity == quantity]
        self.low, self.high = _extent(values or [0.0], own_limits, from_zero=quantity == "do")
        self.limits = [limit for limit in own_limits if self.low < limit.value < self.high]

    def x(self, time: float) -> float:
        """In percent from the left."""
        return round(100 * (time - self.start) / (self.end - self.start), 2)

    def y(self, value: float) -> float:
        """In percent from the top. A wild value sits on the edge, and does not flatten the rest."""
        return round(min(max(100 * (self.high - value) / (self.high - self.low), 0), 100), 2)

    @property
    def measured(self) -> str:
        return "".join(self._line(run) for run in self._runs(Origin.MEASURED))

    @property
    def imputed(self) -> str:
        """Each stretch is joined to the measurements on either side of it."""
        values = {sample.time: sample.value for sample in self.samples}
        lines = []
        for run in self._runs(Origin.IMPUTED):
            before, after = int(run[0][0]) - STEP, int(run[-1][0]) + STEP
            left, right = ((time, values.get(time, math.nan)) for time in (before, after))
            joined = [left, *run, right]
            lines.append(self._line([point for point in joined if math.isfinite(point[1])]))
        return "".join(lines)

    @property
    def rejected(self) -> str:
        """A dot for what the probe said wherever something else stands in its place."""
        return "".join(
            self._line([(sample.time, sample.measured)])
            for sample in self.samples
            if sample.origin != Origin.MEASURED and math.isfinite(sample.measured)
        )

    @property
    def spread(self) -> str:
        """From the lowest to the highest reading of each quarter-hour, which a mean would hide."""
        known = [s for s in self.samples if s.origin == Origin.MEASURED and s.minimum < s.maximum]
        return "".join(self._line([(s.time, s.minimum), (s.time, s.maximum)]) for s in known)

    @property
    def band(self) -> str:
        upper = [(time, high) for time, _, _, high in self.ahead]
        lower = [(time, low) for time, low, _, _ in reversed(self.ahead)]
        return self._line(upper + lower)

    @property
    def median(self) -> str:
        return self._line([(time, middle) for time, _, middle, _ in self.ahead])

    def value_ticks(self) -> list[Tick]:
        rough = (self.high - self.low) / 5
        power = 10.0 ** math.floor(math.log10(rough))
        step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= rough)
        decimals = max(0, -math.floor(math.log10(step) + 1e-9))
        steps = range(math.ceil(self.low / step), math.floor(self.high / step) + 1)
        return [Tick(self.y(n * step), f"{n * step:.{decimals}f}") for n in steps]

    def time_ticks(self, zone: tzinfo) -> list[Tick]:
        """On the local clock's round hours, few enough for a phone."""
        length = self.end - self.start
        hours = next((n for n in (6, 12, 24, 48) if length <= 6.2 * n * HOUR), 7 * 24)
        ticks = []
        for time in range(math.ceil(self.start / STEP) * STEP, int(self.end), STEP):
            local = datetime.fromtimestamp(time, zone)
            if local.minute == 0 and (local.toordinal() * 24 + local.hour) % hours == 0:
                form = "%H:%M" if local.hour else "%a" if length < 7 * DAY else "%-d %b"
                ticks.append(Tick(self.x(time), local.strftime(form)))
        return ticks

    def _runs(self, origin: Origin) -> Iterator[list[Point]]:
        """Unbroken stretches: no line may cross a gap."""
        chosen = (s for s in self.samples if s.origin == origin and math.isfinite(s.value))
        for _, run in groupby(enumerate(chosen), lambda pair: pair[1].time - pair[0] * STEP):
            yield [(sample.time, sample.value) for _, sample in run]

    def _line(self, points: Sequence[Point]) -> str:
        """Ends with a stroke of no length, so that a lone point shows as a dot."""
        scale = SIDE / 100
        pairs = (
            f"{self.x(time) * scale:.0f},{self.y(value) * scale:.0f}" for time, value in points
        )
        return f"M{' '.join(pairs)}h0" if points else ""


def _ahead(
    forecast: Forecast | None, quantity: str, now: float
) -> list[tuple[int, float, float, float]]:
    """Times with p10, p50 and p90. An expired forecast must not pass for tonight's."""
    if forecast is None or now >= forecast.expires or quantity not in forecast.bands:
        return []
    rows = [
        (forecast.based_on + STEP * step, low, middle, high)
        for step, (low, middle, high) in enumerate(forecast.bands[quantity].T.tolist(), 1)
        if math.isfinite(low + middle + high)
    ]
    return rows if rows and rows[-1][0] > now else []


def _extent(values: list[float], limits: list[Limit], from_zero: bool) -> tuple[float, float]:
    """Room for the values, and for the limits that are near enough to matter."""
    low, high = min(values), max(values)
    reach = max(high - low, abs(high) * 0.02, 0.01)
    near = [
        limit.value
        for limit in limits
        if low - reach <= limit.value <= high + reach or (from_zero and limit.below)
    ]
    low, high = min([low, *near]), max([high, *near])
    margin = 0.08 * max(high - low, reach)
    return 0.0 if from_zero or 0 <= low < margin else low - margin, high + margin
