"""Reads the times that devices send, and catches clocks that cannot be right."""

import math
from collections.abc import Sequence
from datetime import UTC, datetime, tzinfo
from typing import Any

from gateway.sources.uplinks.documents import ABSENT, number
from gateway.times import HOUR, MINUTE

#: A clock that was never set counts up from 1970, 1980, 2000 or 2004.
EARLIEST = datetime(2005, 1, 1, tzinfo=UTC).timestamp()
#: How far ahead of the gateway a device's clock may drift and still be believed.
DRIFT_S = 5 * MINUTE

# As seconds this is the year 5138, and as milliseconds 1973.
_TOO_MANY_SECONDS = 1e11


def device_time(written: Any, zone: tzinfo, now: float) -> float | None:
    """Unix seconds; None if no time was sent, and NaN if it cannot be read."""
    if written is ABSENT or written is None:
        return None
    if isinstance(written, str) and not written.replace(".", "").strip().isdecimal():
        return _from_text(written, zone, now)
    time = number(written)
    while time > _TOO_MANY_SECONDS:
        time /= 1000
    return time


def possible(time: float, now: float) -> bool:
    return EARLIEST <= time <= now + DRIFT_S


def placed(times: Sequence[float | None], now: float) -> list[float | None]:
    """When each item of a message was measured, or None where that cannot be known.

    The newest item is taken to be fresh if its clock is wrong. Those before it keep their distance
    from it, back to where the clock last restarted or was right.
    """
    result = [now if time is None else time if possible(time, now) else None for time in times]
    timed = [(index, time) for index, time in enumerate(times) if time is not None]
    if not _newest_first([time for _, time in timed], now):
        timed.reverse()
    if not timed or possible(timed[0][1], now):
        return result
    index, newest = timed[0]
    result[index], later = now, newest
    for index, time in timed[1:]:
        moved = now - (newest - time)
        if result[index] is not None or not (time <= later and possible(moved, now)):
            # A clock that runs ahead has stamped some of the same run with times that look right.
            if not (newest > now and now - HOUR * 26 < time <= later):
                break
        result[index], later = moved, time
    return result


def _newest_first(times: list[float], now: float) -> bool:
    right = [time for time in times if possible(time, now)]
    run = right if len(right) > 1 else times
    falls = sum((later < time) - (later > time) for time, later in zip(run, run[1:], strict=False))
    return falls > 0 and (run is right or not right)


def _from_text(text: str, zone: tzinfo, now: float) -> float:
    try:
        moment = datetime.fromisoformat(text.strip().upper().replace("/", "-").replace(" UTC", "Z"))
    except ValueError:
        return math.nan
    if moment.tzinfo is not None:
        return moment.timestamp()
    # In the hour that repeats when summer time ends, take the later one that has happened.
    first = moment.replace(tzinfo=zone).timestamp()
    second = moment.replace(tzinfo=zone, fold=1).timestamp()
    return second if first < second <= now + DRIFT_S else first
