"""A PostgreSQL server that has the extension, and sessions on it."""

import os
import shutil
import signal
import subprocess
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from harness import tools
from harness.sources import Postgres
from harness.tables import Warehouse

EXTENSION = tools.ROOT / "host/postgres/extension"
KEYS = ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"]


def _configured(programs: Path, flag: str) -> str:
    return subprocess.check_output([programs / "pg_config", flag], text=True).strip()


class LakePostgres(Postgres):
    """The extension lies in the server's own folder, so nothing is installed."""

    def __init__(self, programs: Path, *settings: str) -> None:
        self.major = _configured(programs, "--version").split()[1].partition(".")[0]
        # Debian's builds had a setting of their own for this.
        finding = (
            "extension_control_path=../share" if self.major == "18" else "extension_destdir=.."
        )
        own = ["shared_preload_libraries=lakelet", "max_prepared_transactions=1", finding]
        super().__init__(programs, *own, *settings)

    def start(self) -> None:
        if not (self.folder / "lakelet.so").exists():
            self._install()
        super().start()

    def _install(self) -> None:
        library = tools.ROOT / f"target/postgres-{self.major}/lakelet.so"
        if not library.is_file():
            raise FileNotFoundError(f"{library} is missing: run `make postgres-extensions`")
        shutil.copy(library, self.folder)
        shared = "share" if self.major == "18" else _configured(self.programs, "--sharedir")[1:]
        shutil.copytree(EXTENSION, self.folder / shared / "extension")
        self.command = [str(word).replace("=..", f"={self.folder}") for word in self.command]
        self.command += [f"--dynamic_library_path={self.folder}:$libdir"]

    def kill(self) -> None:
        """Ends all its processes at once, as a power cut would."""
        own = self.process.pid
        os.kill(own, signal.SIGSTOP)
        children = [int(it) for it in Path(f"/proc/{own}/task/{own}/children").read_text().split()]
        for process in *children, own:
            with suppress(ProcessLookupError):
                os.kill(process, signal.SIGKILL)
        self.process.wait()
        # A new server refuses to start while one of them has the shared memory.
        while any(_is_alive(child) for child in children):
            time.sleep(0.05)

    def log(self) -> str:
        return (self.folder / "server.log").read_text()


def _is_alive(process: int) -> bool:
    try:
        return "\nState:\tZ" not in Path(f"/proc/{process}/status").read_text()
    except OSError:
        return False


def options_sql(options: dict[str, str]) -> str:
    return ", ".join(f"{name.lower()} '{value}'" for name, value in options.items())


def declare_server(session: Any, warehouse: Warehouse, name: str = "lake") -> None:
    keys = {name: value for name, value in warehouse.environment.items() if name in KEYS}
    others = {name: value for name, value in warehouse.environment.items() if name not in KEYS}
    options = options_sql(others | {"warehouse": warehouse.location})
    session.execute(f"CREATE SERVER {name} FOREIGN DATA WRAPPER lakelet OPTIONS ({options})")
    if keys:
        mapping = f"CREATE USER MAPPING FOR CURRENT_USER SERVER {name}"
        session.execute(f"{mapping} OPTIONS ({options_sql(keys)})")
