"""Ends a command tidily on Ctrl-C, SIGTERM or a closed terminal."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager, suppress

_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


@contextmanager
def until_interrupted() -> Iterator[None]:
    """The first signal unwinds the block. Later ones must not cut its clearing up short."""

    def interrupt(*_: object) -> None:
        for number in _SIGNALS:
            signal.signal(number, signal.SIG_IGN)
        raise KeyboardInterrupt

    before = {number: signal.getsignal(number) for number in _SIGNALS}
    try:
        with suppress(KeyboardInterrupt):
            for number, handler in before.items():
                # Under nohup, a closed terminal is meant to change nothing.
                if number != signal.SIGHUP or handler != signal.SIG_IGN:
                    signal.signal(number, interrupt)
            yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
