"""Programs that run the JavaScript host behind HTTP on loopback, and their client."""

import base64
import http.client
import json
import os
import subprocess
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness import tools
from harness.command import PATIENCE_SECONDS
from harness.tables import Definition, Table
from harness.tools import ROOT
from harness.values import Row

TOKEN = "test-token"
SCRIPTS = ROOT / "tests/js"
EDGE = ROOT / "examples/edge"
# Deno would look for a newer release, and Bun would report its crashes.
QUIET = {"DENO_NO_UPDATE_CHECK": "1", "DO_NOT_TRACK": "1", "BUN_ENABLE_CRASH_REPORTING": "0"}


@dataclass(frozen=True)
class Response:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def json(self) -> Any:
        return json.loads(self.body)


@dataclass(frozen=True)
class Service:
    address: str

    def send(
        self, method: str, path: str, body: Any = None, headers: dict[str, str] | None = None
    ) -> Response:
        """Sends the token, unless `headers` has another. A dict or list goes as JSON."""
        if isinstance(body, dict | list):
            body = json.dumps(body)
        headers = {"Authorization": f"Bearer {TOKEN}"} | (headers or {})
        with closing(http.client.HTTPConnection(self.address, timeout=PATIENCE_SECONDS)) as link:
            link.request(method, path, body.encode() if isinstance(body, str) else body, headers)
            response = link.getresponse()
            return Response(response.status, response.headers, response.read())


def command_of(runtime: str) -> list[str]:
    if runtime == "deno":
        return [str(tools.deno()), "run", "--allow-read", "--allow-write", "--allow-net=127.0.0.1"]
    return [str(tools.bun()), "--no-install"] if runtime == "bun" else [runtime]


@contextmanager
def serving(
    *command: object, env: dict[str, str] | None = None, runtime: str = "node"
) -> Iterator[Service]:
    """Runs a script until the block ends. The script prints its URL."""
    if not (ROOT / "host/js/dist").is_dir():
        raise FileNotFoundError("host/js is not built: run `make js`")
    own = {"LAKELET_TOKEN": TOKEN, "WAREHOUSE_URL": ""}
    with subprocess.Popen(
        [*command_of(runtime), *map(str, command)],
        env=os.environ | QUIET | own | (env or {}),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        text=True,
    ) as process:
        try:
            assert process.stdout
            line = process.stdout.readline()
            assert line.startswith("Listening on http://127.0.0.1:"), f"{command} printed {line!r}"
            yield Service(line.strip().rpartition("/")[2])
        finally:
            # Miniflare stops workerd on this signal.
            process.terminate()


def lines(rows: list[Row]) -> str:
    return "".join(json.dumps(row) + "\n" for row in rows)


def definition_json(definition: Definition) -> dict[str, Any]:
    return {
        "schema": definition.schema,
        "primaryKey": definition.primary_key.replace(",", " ").split(),
        "partitionBy": definition.partition_by.replace(",", " ").split(),
        "options": definition.options,
    }


def save_dump(objects: dict[str, str], copy: Table) -> Table:
    """Makes a table on disk hold just these objects, given in base64 by path."""
    for path in copy.objects().keys() - objects.keys():
        Path(copy.root, path).unlink()
    for path, contents in objects.items():
        copy.write(path, base64.b64decode(contents))
    return copy
