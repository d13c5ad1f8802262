"""A TCP relay on loopback that a test can cut."""

import select
import socket
import socketserver
import threading
from contextlib import suppress


class Cable(socketserver.ThreadingTCPServer):
    """Leads to a broker. It hangs up on a client that sends the bytes `refuse`."""

    daemon_threads = True

    def __init__(self, to_port, refuse=None):
        super().__init__(("127.0.0.1", 0), _Relay)
        self.to_port, self.refuse = to_port, refuse
        self.port = self.server_address[1]
        self.url = f"mqtt://127.0.0.1:{self.port}"
        self.cut = self.drop_upstream = False
        self.refused = 0
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def __exit__(self, *_):
        self.cut = True
        self.shutdown()
        self.server_close()


class _Relay(socketserver.BaseRequestHandler):
    def handle(self):
        cable, client = self.server, self.request
        with suppress(OSError), socket.create_connection(("127.0.0.1", cable.to_port)) as broker:
            while not cable.cut:
                for source in select.select([client, broker], [], [], 0.05)[0]:
                    if not (data := source.recv(65536)):
                        return
                    if source is broker:
                        client.sendall(data)
                    elif cable.refuse and cable.refuse in data:
                        cable.refused += 1
                        return
                    elif not cable.drop_upstream:
                        broker.sendall(data)
