"""Studies' results as text and as JSON."""

import math
from collections.abc import Mapping, Sequence

import msgspec
from rich.cells import cell_len


def as_json(result: object) -> str:
    """NaN becomes null."""
    return msgspec.json.format(msgspec.json.encode(result)).decode()


def figure(value: float, digits: int = 4) -> str:
    """To so many significant digits, but with every digit before the point."""
    if math.isnan(value):
        return "-"
    return f"{value:.0f}" if 10 ** (digits - 1) <= abs(value) < 1e15 else f"{value:.{digits}g}"


def aligned(rows: Sequence[Sequence[str]], text_columns: Sequence[int] = (0,)) -> list[str]:
    """Lines of a table, with text to the left and numbers to the right."""
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]

    def padded(at: int, cell: str) -> str:
        room = " " * (widths[at] - cell_len(cell))
        return cell + room if at in text_columns else room + cell

    return ["  ".join(padded(*cell) for cell in enumerate(row)).rstrip() for row in rows]


def left_out_lines(reasons: Mapping[str, str]) -> list[str]:
    return [f"Left out {name}: {reason}." for name, reason in reasons.items()]
