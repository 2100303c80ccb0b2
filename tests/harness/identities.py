"""A loopback stand-in for the services that hand out credentials."""

import json
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl

from harness.minio import LOOPBACK


@dataclass(frozen=True)
class Request:
    path: str
    headers: dict[str, str]
    body: str

    @property
    def form(self) -> dict[str, str]:
        return dict(parse_qsl(self.body))


@dataclass
class Issuer:
    url: str = ""
    requests: list[Request] = field(default_factory=list)
    # Gives the status, and text or what is sent as JSON.
    answer: Callable[[Request], tuple[int, object]] = lambda _: (403, "")


def in_seconds(seconds: int) -> str:
    """That time from now, as these services spell it."""
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() + seconds))


@contextmanager
def running_issuer() -> Iterator[Issuer]:
    issuer = Issuer()

    class Handler(BaseHTTPRequestHandler):
        def serve(self) -> None:
            body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
            headers = {name.lower(): value for name, value in self.headers.items()}
            issuer.requests.append(request := Request(self.path, headers, body))
            status, answer = issuer.answer(request)
            data = (answer if isinstance(answer, str) else json.dumps(answer)).encode()
            self.send_response_only(status)
            self.send_header("Content-Length", str(len(data)))
            self.send_header("Connection", "close")
            self.end_headers()
            self.wfile.write(data)

        do_GET = do_POST = serve

    with ThreadingHTTPServer((LOOPBACK, 0), Handler) as server:
        issuer.url = f"http://{LOOPBACK}:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield issuer
        finally:
            server.shutdown()
