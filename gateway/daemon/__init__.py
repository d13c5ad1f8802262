"""The long-running process: its threads, and the wiring between them."""

from gateway.daemon.daemon import Daemon

__all__ = ["Daemon"]
