"""The network between a game and the service, which fails on request."""

import json
import re
import socket
import threading
from collections import Counter
from contextlib import suppress
from http.client import HTTPConnection, HTTPException
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

# Just after the first byte of each multi-byte character.
INSIDE_A_CHARACTER = re.compile(rb"(?<=[\xc0-\xff])")
HOP_HEADERS = {"connection", "content-length", "transfer-encoding", "host"}


class Proxy(ThreadingHTTPServer):
    """Relays to the service's present port, and splits every character that it can."""

    request_queue_size = 64

    def __init__(self, service):
        super().__init__(("127.0.0.1", 0), _Relay)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.service = service
        self.requests = []
        self.deliveries = 0
        """How many action frames have passed."""
        self.blocked = set()
        """Paths whose requests never arrive."""
        self.lost_answers = Counter()
        """How many of a path's next answers are lost after the service has acted."""
        self.bad_gateways = Counter()
        """How many of a path's next requests get a page of HTML."""
        self.canned_pages = {}
        """A path's next requests each get an empty page with a (status, headers) from its list."""
        self.canned_frames = {}
        """A path's next requests each get a stream of one (event, data) from its list."""
        self.gates = {}
        """Requests to a path wait for its event."""
        self.sockets = set()
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def sent(self, path):
        return [body for to, body in list(self.requests) if to == path]

    def cut(self):
        for connection in list(self.sockets):
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
        self.sockets.clear()

    def __exit__(self, *_):
        self.shutdown()
        self.cut()
        self.server_close()

    def handle_error(self, request, client_address):
        """Connections break on purpose."""


def _spend(counter, path):
    is_due = counter[path] > 0
    counter[path] -= is_due
    return is_due


class _Relay(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        proxy = self.server
        body = self.rfile.read(int(self.headers["Content-Length"]))
        proxy.requests.append((self.path, json.loads(body)))
        if gate := proxy.gates.get(self.path):
            gate.wait(30)
        if _spend(proxy.bad_gateways, self.path):
            self.send_error(502)
        elif pages := proxy.canned_pages.get(self.path):
            self._send_page(*pages.pop(0))
        elif frames := proxy.canned_frames.get(self.path):
            self._send_frame(*frames.pop(0))
        elif self.path in proxy.blocked:
            self.close_connection = True
        else:
            self._relay(body, is_lost=_spend(proxy.lost_answers, self.path))

    def do_OPTIONS(self):
        self._relay(None, is_lost=False)

    def _send_page(self, status, headers):
        self.send_response_only(status)
        for name, value in (headers | {"Content-Length": "0"}).items():
            self.send_header(name, value)
        self.end_headers()

    def _send_frame(self, event, data):
        frame = f"event: {event}\ndata: {json.dumps(data)}\n\n".encode()
        self.send_response_only(200)
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("Content-Length", str(len(frame)))
        self.end_headers()
        self.wfile.write(frame)

    def _relay(self, body, is_lost):
        self.close_connection = True
        upstream = HTTPConnection(self.server.service.url.removeprefix("http://"))
        with suppress(OSError, HTTPException):
            upstream.connect()
            self.server.sockets |= {self.connection, upstream.sock}
            upstream.request(self.command, self.path, body, dict(_end_to_end(self.headers)))
            answer = upstream.getresponse()
            if is_lost:
                answer.read()
            else:
                self._send(answer)
                self.close_connection = False
        upstream.close()

    def _send(self, answer):
        self.send_response_only(answer.status)
        for name, value in _end_to_end(answer.headers):
            self.send_header(name, value)
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        while data := answer.read1():
            for piece in filter(None, INSIDE_A_CHARACTER.split(data)):
                self.wfile.write(b"%x\r\n%s\r\n" % (len(piece), piece))
            self.server.deliveries += data.count(b"event: action\n")
        self.wfile.write(b"0\r\n\r\n")

    def log_message(self, format, *args):
        pass


def _end_to_end(headers):
    return [(name, value) for name, value in headers.items() if name.lower() not in HOP_HEADERS]
