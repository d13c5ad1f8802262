"""Runs waitress as one of the daemon's workers."""

import logging
import socket
import threading
import time
from collections.abc import Iterable
from contextlib import suppress
from typing import Any
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from waitress import wasyncore
from waitress.server import create_server

from gateway.config import Config
from gateway.ports import Console
from gateway.web import URL_FILE, local_url
from gateway.workers import Worker

MAX_REQUEST_BYTES = 16_384
MAX_CONNECTIONS = 64
#: A connection that has neither sent nor taken a byte for this long is dropped.
STALL_S = 30.0


class WebServer(Worker):
    """One thread owns the sockets, so a slow client never holds up the three that answer."""

    def __init__(self, config: Config, console: Console) -> None:
        super().__init__("web")
        self._config = config
        self._console = console
        self._app: WSGIApplication | None = None
        self._loading = threading.Lock()
        self._sockets: dict[int, Any] = {}
        self._closing = threading.Lock()

        host, port = config.web.address
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, dualstack_ipv6=host == "::")
        self.url = local_url(host, listener.getsockname()[1])
        if port == 0:
            with suppress(OSError):
                config.data_dir.mkdir(parents=True, exist_ok=True)
                (config.data_dir / URL_FILE).write_text(self.url)

        # Requests that wait their turn are normal here, and waitress would warn of each.
        logging.getLogger("waitress.queue").setLevel(logging.ERROR)
        self._waitress: Any = create_server(
            self._answer,
            map=self._sockets,
            sockets=[listener],
            threads=3,
            ident="Pondwatch",
            connection_limit=2 * MAX_CONNECTIONS,
            max_request_header_size=MAX_REQUEST_BYTES,
            max_request_body_size=MAX_REQUEST_BYTES,
            outbuf_overflow=256 * 1024,
            log_socket_errors=False,
        )

    def work(self) -> None:
        try:
            while not self.stopping:
                self.progress(STALL_S)
                wasyncore.poll2(STALL_S, self._sockets)
                self._drop_stalled()
        finally:
            for channel in list(self._waitress.active_channels.values()):
                channel.handle_close()
            self._waitress.task_dispatcher.shutdown()
            with self._closing:
                wasyncore.close_all(self._sockets)

    def wake(self) -> None:
        with self._closing:
            if self._sockets:
                self._waitress.pull_trigger()

    def _answer(self, environ: WSGIEnvironment, start: StartResponse) -> Iterable[bytes]:
        with self._loading:
            if self._app is None:
                # Flask takes 7 MiB, which a gateway that nobody visits can keep.
                from gateway.web.app import create_app

                self._app = create_app(self._config, self._console)
        return self._app(environ, start)

    def _drop_stalled(self) -> None:
        """Waitress keeps a client that stops reading, and turns newcomers away when it is full."""
        quietest_first = sorted(
            self._waitress.active_channels.values(), key=lambda channel: channel.last_activity
        )
        excess = len(quietest_first) - MAX_CONNECTIONS
        for place, channel in enumerate(quietest_first):
            if place < excess or time.time() - channel.last_activity > STALL_S:
                channel.handle_close()
