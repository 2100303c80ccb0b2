"""The HTTP service behind each of its fronts, and a client that holds it to its description."""

import hashlib
import json
import os
import re
import subprocess
import sys
import tempfile
import uuid
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import jsonschema

from harness import tools
from harness.javascript import EDGE, TOKEN, Response, Service, definition_json, lines, serving
from harness.readers import assert_same_rows
from harness.samples import APPEND
from harness.servers import LOOPBACK, eventually
from harness.tables import Definition, Warehouse
from harness.values import Row

FRONTS = ["wasmtime", "workerd"]
COMPONENT = tools.ROOT / "target/lakelet-http.wasm"
OPENAPI = json.loads((tools.ROOT / "guest/src/service/openapi.json").read_text())


@cache
def _compiled() -> Path:
    """The component's machine code, so that each server starts at once."""
    if not COMPONENT.is_file():
        raise FileNotFoundError(f"{COMPONENT} is missing: run `make http`")

    def compile_into(folder: Path) -> None:
        folder.mkdir()
        command = [tools.wasmtime(), "compile", COMPONENT, "--output", folder / "http.cwasm"]
        subprocess.run(list(map(str, command)), check=True)

    recipe = f"{tools.wasmtime()} {hashlib.sha256(COMPONENT.read_bytes()).hexdigest()}"
    return (
        tools.kept_in(tools.ROOT / "target/tmp/compiled-http", recipe, compile_into) / "http.cwasm"
    )


@contextmanager
def _in_wasmtime(settings: dict[str, str]) -> Iterator[Service]:
    flags = [f"--addr={LOOPBACK}:0", "-Scli", "-Sinherit-env", "--allow-precompiled"]
    command = [str(tools.wasmtime()), "serve", *flags, str(_compiled())]
    environment = {"PATH": os.environ["PATH"], "LAKELET_TOKEN": TOKEN} | settings
    with (
        tempfile.NamedTemporaryFile() as log,
        subprocess.Popen(command, env=environment, stdout=log, stderr=log) as server,
    ):

        def address() -> str:
            said = Path(log.name).read_text()
            if server.poll() is not None:
                raise RuntimeError(f"wasmtime did not start: {said}")
            found = re.search(r"Serving HTTP on http://(.*)/", said)
            assert found
            return found[1]

        try:
            yield Service(eventually(address))
        finally:
            server.kill()
            print(Path(log.name).read_text().partition("\n")[2][-5000:], end="", file=sys.stderr)


def running(front: str, warehouse: Warehouse, **settings: str) -> AbstractContextManager[Service]:
    settings = warehouse.environment | {"WAREHOUSE_URL": warehouse.location} | settings
    if front == "wasmtime":
        return _in_wasmtime(settings)
    return serving(EDGE / "serve.js", 0, env=settings)


def check_described(method: str, target: str, response: Response) -> Response:
    """Fails unless the OpenAPI description allows this answer."""
    paths = OPENAPI["paths"]
    path = target.partition("?")[0].rstrip("/")
    template = next(
        (each for each in paths if re.fullmatch(re.sub("{.*?}", "[^/]+", each), path)), ""
    )
    described = OPENAPI["components"]["responses"]["Failure"]
    if response.status < 400:
        described = paths[template][method.lower()]["responses"][str(response.status)]
    kind = response.headers["Content-Type"]
    schema = described["content"][kind]["schema"] | {"components": OPENAPI["components"]}
    body = response.json if kind == "application/json" else response.body.decode()
    jsonschema.Draft202012Validator(schema).validate(body)
    return response


class Endpoint:
    """A new table of a service."""

    def __init__(self, service: Service, definition: Definition = APPEND) -> None:
        self.service, self.name = service, uuid.uuid4().hex
        self.path = f"/test/{self.name}"
        made = self.send("PUT", "", definition_json(definition))
        assert made.status == 201, made.body

    def send(
        self, method: str, ending: str, body: Any = None, headers: dict[str, str] | None = None
    ) -> Response:
        target = self.path + ending
        return check_described(method, target, self.service.send(method, target, body, headers))

    def post(
        self, rows: Any, key: str = "", headers: dict[str, str] | None = None, query: str = ""
    ) -> Response:
        headers = ({"Idempotency-Key": key} if key else {}) | (headers or {})
        body = lines(rows) if isinstance(rows, list) else rows
        return self.send("POST", f"?{query}" if query else "", body, headers)

    def post_together(self, requests: list[tuple[Any, ...]]) -> list[Response]:
        with ThreadPoolExecutor(len(requests)) as pool:
            return list(pool.map(lambda request: self.post(*request), requests))

    def rows(self, ending: str = "") -> list[Row]:
        response = self.send("GET", ending)
        assert response.status == 200, response.body
        return list(map(json.loads, response.body.splitlines()))

    def expect(self, rows: list[Row]) -> None:
        assert_same_rows(self.rows(), rows)
