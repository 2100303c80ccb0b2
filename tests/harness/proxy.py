"""A loopback proxy in front of a test's server, which fails or delays chosen requests."""

import http.client
import re
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field, replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

from harness.minio import LOOPBACK, Minio
from harness.tables import Table

PUBLISH = r"PUT .*/snapshot/snapshot-\d+$"
_CODES = {
    403: "AccessDenied",
    409: "ConditionalRequestConflict",
    429: "TooManyRequests",
    500: "InternalError",
    503: "SlowDown",
}


@dataclass(frozen=True)
class Reply:
    status: int
    headers: list[tuple[str, str]]
    body: bytes

    @staticmethod
    def error(status: int, code: str = "") -> "Reply":
        body = f"<Error><Code>{code or _CODES[status]}</Code></Error>".encode()
        return Reply(status, [("Content-Length", str(len(body)))], body)


# Hands the request to the server.
Forward = Callable[[], Reply]
# Decides a request's fate. With no reply, the connection is closed.
Fault = Callable[[Forward], Reply | None]
# Stands for another vendor's server, given a request's method and its headers, which it may change.
Dialect = Callable[[str, dict[str, str], Forward], Reply]


def refuse(status: int) -> Fault:
    """The store keeps nothing."""
    return lambda _: Reply.error(status)


def keep_but_answer(status: int | None) -> Fault:
    """The store keeps the object, and the client gets an error or no answer."""

    def fault(forward: Forward) -> Reply | None:
        forward()
        return Reply.error(status) if status else None

    return fault


def meanwhile(action: Callable[[], object]) -> Fault:
    """The request waits while something else happens."""

    def fault(forward: Forward) -> Reply:
        action()
        return forward()

    return fault


@dataclass
class Rule:
    pattern: str
    fault: Fault
    times: int | None
    hits: int = 0


@dataclass
class Proxy:
    port: int = 0
    # Every request so far, like "PUT /lake/w/test.db/t/snapshot/snapshot-1".
    requests: list[str] = field(default_factory=list)
    rules: list[Rule] = field(default_factory=list)
    failures: list[Exception] = field(default_factory=list)
    dialect: Dialect = lambda _method, _headers, forward: forward()
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def route(self, table: Table) -> Table:
        """The same table, which the command now reaches through the proxy."""
        endpoint = {"AWS_ENDPOINT_URL": f"http://{LOOPBACK}:{self.port}"}
        environment = table.warehouse.environment | endpoint
        return replace(table, warehouse=replace(table.warehouse, environment=environment))

    def on(self, pattern: str, fault: Fault, times: int | None = 1) -> Rule:
        """Applies to the next requests that match. With `times=None`, to all of them."""
        rule = Rule(pattern, fault, times)
        self.rules.append(rule)
        return rule

    def seen(self, pattern: str) -> list[str]:
        return [request for request in self.requests if re.match(pattern, request)]

    def serve(self, request: str, forward: Forward) -> Reply | None:
        with self._lock:
            self.requests.append(request)
            unspent = (rule for rule in self.rules if rule.hits != rule.times)
            rule = next((rule for rule in unspent if re.match(rule.pattern, request)), None)
            if rule:
                rule.hits += 1
        try:
            return rule.fault(forward) if rule else forward()
        except Exception as failure:
            self.failures.append(failure)
            return None


def _handler(proxy: Proxy, port: int) -> type[BaseHTTPRequestHandler]:
    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def handle(self) -> None:
            # Clients time out or are killed, which is the point.
            with suppress(ConnectionError):
                super().handle()

        def relay(self) -> None:
            length = int(self.headers.get("Content-Length", 0))
            method, path, body = self.command, self.path, self.rfile.read(length)
            # The signature covers the Host header, so it goes on unchanged.
            headers = {name.lower(): value for name, value in self.headers.items()}

            def forward() -> Reply:
                with closing(http.client.HTTPConnection(LOOPBACK, port)) as store:
                    store.request(method, path, body or None, headers)
                    response = store.getresponse()
                    return _whole(method, response)

            def answer() -> Reply:
                return proxy.dialect(method, headers, forward)

            whole = len(body) == length
            reply = proxy.serve(f"{method} {unquote(_unsigned(path))}", answer) if whole else None
            if reply is None:
                self.close_connection = True
                return
            self.send_response_only(reply.status)
            for name, value in reply.headers:
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(b"" if method == "HEAD" else reply.body)

        do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = relay

    return Handler


def _unsigned(target: str) -> str:
    """Without the signature that some clients put in the query."""
    return re.sub(r"X-Amz-\w+=[^&]*&?", "", target).rstrip("?&") if "X-Amz-" in target else target


def _whole(method: str, response: http.client.HTTPResponse) -> Reply:
    """A reply that is not sent in chunks."""
    body = response.read()
    headers = [each for each in response.getheaders() if each[0].lower() != "transfer-encoding"]
    if method != "HEAD" and not response.getheader("Content-Length"):
        headers.append(("Content-Length", str(len(body))))
    return Reply(response.status, headers, body)


class _Server(ThreadingHTTPServer):
    # The command opens many connections at once.
    request_queue_size = 256


@contextmanager
def running_proxy(upstream: Minio | int) -> Iterator[Proxy]:
    """In front of MinIO, or of any HTTP server on that port of loopback."""
    proxy = Proxy()
    port = upstream if isinstance(upstream, int) else upstream.port
    with _Server((LOOPBACK, 0), _handler(proxy, port)) as server:
        proxy.port = server.server_port
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield proxy
        finally:
            server.shutdown()
    if proxy.failures:
        raise proxy.failures[0]
