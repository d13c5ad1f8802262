"""One bus outside the daemon, for the commands that look at probes."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from gateway.config import Config
from gateway.config.probes import Modbus
from gateway.errors import InputError
from gateway.sources.modbus.dtu import DtuLink, DtuListener
from gateway.sources.modbus.errors import BusError
from gateway.sources.modbus.links import Link
from gateway.sources.modbus.ports import link_to

DIAL_IN_WITHIN_S = 90.0


@contextmanager
def borrowed_link(port: str, config: Config | None) -> Iterator[Link]:
    """The link to `port`, with whatever it needs running. Bus errors leave as InputError."""
    modbus = config.modbus if config else Modbus()
    with ExitStack() as stack:
        link = link_to(port, modbus, None)
        stack.callback(link.close)
        if isinstance(link, DtuLink) and modbus.listen:
            listener = DtuListener(modbus.listen, [link])
            listener.start()
            stack.callback(listener.join)
            stack.callback(listener.stop)
            deadline = time.monotonic() + DIAL_IN_WITHIN_S
            while not (link.connection or link.obstacle) and time.monotonic() < deadline:
                time.sleep(0.05)
        try:
            yield link
        except BusError as error:
            raise InputError(str(error)) from None
