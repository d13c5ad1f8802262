"""Publishes at QoS 1 over a bare socket, so that the sender is never what is being measured."""

import json
import random
import socket
import struct
import threading
import time
from contextlib import suppress

STATIONS = [f"pond{n}" for n in range(100)]
CENTRES = {"do": 6.5, "water_temp": 27, "ph": 7.8, "spcond": 900, "turbidity": 30, "orp": 250}


def frame(first_byte, body):
    length, size = b"", len(body)
    while size > 127:
        length, size = length + bytes([size & 127 | 128]), size >> 7
    return bytes([first_byte]) + length + bytes([size]) + body


def text(value):
    return struct.pack("!H", len(value)) + value.encode()


class Load:
    def __init__(self, port, gateway):
        self.sent = 0
        self._gateway = gateway
        self._random = random.Random(0)
        self._socket = socket.create_connection(("127.0.0.1", port))
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._socket.sendall(
            frame(0x10, text("MQTT") + b"\x04\x02\x00\x00" + text(f"load{id(self)}"))
        )
        self._socket.recv(4)
        threading.Thread(target=self._discard_acknowledgements, daemon=True).start()

    def message(self, when, station=None, **values):
        station = station or STATIONS[self.sent % len(STATIONS)]
        noisy = {
            name: round(c * self._random.uniform(0.98, 1.02), 3) for name, c in CENTRES.items()
        }
        topic, body = self._gateway.message(station, round(when, 3), noisy | values)
        self.sent += 1
        identifier = struct.pack("!H", self.sent % 65535 + 1)
        return frame(0x32, text(topic) + identifier + json.dumps(body).encode())

    def send(self, frames):
        self._socket.sendall(frames)

    def burst(self, count, newest, spacing_s):
        """Makes the messages first, and returns a function that sends them."""
        rounds = count // len(STATIONS)
        times = [newest - (rounds - 1 - n // len(STATIONS)) * spacing_s for n in range(count)]
        frames = b"".join(self.message(when) for when in times)
        return lambda: self.send(frames)

    def paced(self, count, rate=200, before=lambda number: {}):
        """`before` is called for each message, and may give values for it."""
        start = time.monotonic()
        for number in range(count):
            time.sleep(max(start + number / rate - time.monotonic(), 0))
            self.send(self.message(time.time(), **before(number)))

    def _discard_acknowledgements(self):
        with suppress(OSError):
            while self._socket.recv(65536):
                pass
