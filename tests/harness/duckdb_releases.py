"""A release of DuckDB in a process of its own, with the extension for the stable API loaded."""

import os
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

import duckdb

from harness import tools


class DuckDbError(Exception):
    """With the name of DuckDB's exception, and its message."""


class Release:
    def __init__(self, packages: Path | None, folder: Path) -> None:
        """Without `packages`, it is the release that the other tests use."""
        path = os.pathsep.join(str(each) for each in (packages, tools.ROOT / "tests") if each)
        self._process = subprocess.Popen(
            [sys.executable, "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            cwd=folder,
            env=os.environ | {"PYTHONPATH": path},
        )

    def _send(self, *request: str) -> None:
        assert self._process.stdin
        pickle.dump(request, self._process.stdin)
        self._process.stdin.flush()

    def _ask(self, *request: str) -> Any:
        assert self._process.stdout
        self._send(*request)
        error, answer = pickle.load(self._process.stdout)
        if error:
            raise DuckDbError(error)
        return answer

    def connect(self, database: object = ":memory:") -> None:
        """Closes the database that was open."""
        self._ask("connect", str(database))

    def __call__(self, sql: str) -> Any:
        """The rows of the last statement, as tuples."""
        return self._ask("fetchall", sql)

    def arrow(self, sql: str) -> Any:
        return self._ask("to_arrow_table", sql)

    def interrupt(self) -> None:
        """For another thread than the one that waits for an answer."""
        self._send("interrupt", "")

    def close(self) -> None:
        self._process.communicate()
        assert self._process.returncode == 0


class _Server:
    def __init__(self) -> None:
        self.db = duckdb.connect()

    def connect(self, database: str) -> None:
        self.db.close()
        self.db = duckdb.connect(
            database,
            config={"allow_unsigned_extensions": True, "autoinstall_known_extensions": False},
        )
        self.db.execute("SET enable_progress_bar = false")
        self.db.load_extension(str(tools.built_plugin("lakelet.stable.duckdb_extension")))

    def answer(self, verb: str, text: str) -> None:
        failure, result = None, None
        try:
            if verb == "connect":
                self.connect(text)
            else:
                result = getattr(self.db.execute(text), verb)()
        except Exception as error:
            failure = f"{type(error).__name__}: {error}"
        pickle.dump((failure, result), sys.stdout.buffer)
        sys.stdout.buffer.flush()

    def serve(self) -> None:
        with ThreadPoolExecutor(1) as worker, suppress(EOFError):
            while True:
                verb, text = pickle.load(sys.stdin.buffer)
                if verb == "interrupt":
                    self.db.interrupt()
                else:
                    worker.submit(self.answer, verb, text)


if __name__ == "__main__":
    _Server().serve()
