"""Finds a sensor that repeats one value when it would not do so by chance."""

import math

import numpy as np

from gateway.pipeline.repair.findings import (
    OXYGEN_UNITS,
    Finding,
    Tracks,
    believed_up_to,
    independent,
    is_oxygen_below,
)
from gateway.pipeline.repair.track import QUESTIONED, REJECTED, TRUSTED, Track
from gateway.times import HOUR, STEP, STEPS_A_DAY

#: Wide enough to join the samples of a station that reports every six hours.
LONGEST_INTERVAL = 7 * HOUR // STEP

_ANOXIA_MG_L = 1.0
_CHANCE = 1e-5
_FEWEST_REPEATS = 3
_TWO_HOURS = 2 * HOUR // STEP
# A value is replaced only on evidence from the hours that repair may fill.
_DECIDED_WITHIN = 6 * HOUR // STEP
_CONTEXT = 3 * STEPS_A_DAY


def find_frozen(tracks: Tracks, track: Track, step: int, low_do: float) -> Finding | None:
    """The run of repeats that ends at `step`, if it is a fault. Its first value is a true one."""
    previous = _repeated(track, step)
    value = track.believed[step]
    if previous is None or value == 0 or is_oxygen_below(track, step, _ANOXIA_MG_L):
        return None
    name = track.quantity.name
    verdict, start, names = TRUSTED, step, (name,)
    if track.verdicts[previous] != TRUSTED and _repeated(track, previous) is not None:
        verdict = track.verdicts[previous]
    if verdict != REJECTED and (run := _run(track, step, _DECIDED_WITHIN)):
        low = is_oxygen_below(track, step, low_do)
        if _is_unlikely(track, run, low):
            return _judge(tracks, track, run, low)
    elif verdict == TRUSTED and name in OXYGEN_UNITS and _rested_for_a_day(track, step):
        verdict = QUESTIONED
    if verdict == TRUSTED:
        return None
    return Finding(names, range(start, step + 1), verdict, _reason(track, step))


def _repeated(track: Track, step: int) -> int | None:
    """The previous sample's step, if every reading since has had its value."""
    previous = track.believed_step_before(step, LONGEST_INTERVAL)
    same = previous is not None and track.believed[previous] == track.believed[step]
    return previous if same and not track.varied[step] else None


def _run(track: Track, step: int, within: int) -> list[int]:
    """The steps of the run that ends at `step`, or none if it began too long before."""
    if track.believed[max(step - within - 1, 0) : step].count(track.believed[step]) > within:
        return []
    run = [step]
    while (previous := _repeated(track, run[-1])) is not None:
        if step - previous > within:
            return []
        run.append(previous)
    return run[::-1]


def _rested_for_a_day(track: Track, step: int) -> bool:
    return not _run(track, step, STEPS_A_DAY - 1)


def _is_unlikely(track: Track, run: list[int], low: bool) -> bool:
    first, repeats = run[0], len(run) - 1
    oxygen = track.quantity.name in OXYGEN_UNITS
    if repeats < _FEWEST_REPEATS or ((low or not oxygen) and run[-1] - first < _TWO_HOURS):
        return False
    past = believed_up_to(track, first, _CONTEXT)
    moves = np.abs(past[1:] - past[:-1])
    if not oxygen and _is_coarse(track, first, moves):
        return False
    # Runs are counted, not their samples, so that an earlier freeze does not excuse this one.
    rests = np.sort(np.diff(np.flatnonzero(np.r_[1, moves, 1])) - 1)
    chance_of_resting = (np.count_nonzero(rests) + 1) / (len(rests) + 2)
    long_rest = rests[-3:][0]
    return bool(chance_of_resting**repeats < _CHANCE and repeats > 3 * long_rest)


def _is_coarse(
    track: Track, step: int, moves: "np.ndarray[tuple[int], np.dtype[np.float64]]"
) -> bool:
    """Whether the sensor's usual move is no more than two of its smallest steps."""
    usual = np.sort(moves)[len(moves) // 2] if len(moves) else 0.0
    if usual == 0:
        return True
    # The mean of differing readings has more digits than the sensor has.
    steps = slice(max(step - STEPS_A_DAY, 0), step)
    pairs = zip(track.believed[steps], track.varied[steps], strict=True)
    single = np.array([track.believed[step], *(v for v, mean in pairs if v == v and not mean)])
    grains = (
        grain
        for grain in (1, 0.1, 0.01)
        if np.allclose(single / grain, np.rint(single / grain), 0, 1e-3)
    )
    return bool(usual < 2.5 * next(grains, 0))


def _judge(tracks: Tracks, track: Track, run: list[int], low: bool) -> Finding:
    name, first, last = track.quantity.name, run[0], run[-1]
    moved = any(
        len({value for value in other.believed[first : last + 1] if not math.isnan(value)}) > 1
        for key, other in tracks.items()
        if independent(name, key)
    )
    steps, reason = range(first + 1, last + 1), _reason(track, last)
    if moved:
        return Finding((name,), steps, REJECTED, reason)
    if low:  # nothing shows that the water changed, so the low stands
        return Finding((name,), steps, QUESTIONED, reason)
    # The whole device froze, so even its coarse sensors are not resting.
    also = (
        key
        for key, other in tracks.items()
        if _repeated(other, last) is not None and not is_oxygen_below(other, last, math.inf)
    )
    return Finding(tuple({name, *also}), steps, REJECTED, reason)


def _reason(track: Track, step: int) -> str:
    return f"frozen at {track.believed[step]:g} {track.quantity.unit}".rstrip()
