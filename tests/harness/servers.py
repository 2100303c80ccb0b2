"""What the servers that `sync` reads have in common: a port, a folder, a certificate, restarts."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

LOOPBACK = "127.0.0.1"
PASSWORD = "hunter2-secret"
# The servers refuse to run as root.
OWNER = "nobody" if os.geteuid() == 0 else None

T = TypeVar("T")


def free_port() -> int:
    with socket.create_server((LOOPBACK, 0)) as probe:
        return int(probe.getsockname()[1])


def eventually(check: Callable[[], T], seconds: float = 120) -> T:
    """Calls `check` until it asserts nothing false. Only a hang should reach the limit."""
    deadline = time.monotonic() + seconds
    while True:
        try:
            return check()
        except AssertionError:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.1)


def make_certificates(folder: Path) -> None:
    """`ca.crt`, and `server.crt` with `server.key`, which is for the address 127.0.0.1 alone."""
    request = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-days", "2"]
    signed = ["-CA", "ca.crt", "-CAkey", "ca.key", "-addext", f"subjectAltName=IP:{LOOPBACK}"]
    signed += ["-addext", "basicConstraints=CA:FALSE"]
    for name, flags in ("ca", []), ("server", signed):
        files = ["-subj", f"/CN={name}", "-keyout", f"{name}.key", "-out", f"{name}.crt"]
        subprocess.run([*request, *files, *flags], cwd=folder, check=True, capture_output=True)


class Server:
    """A subclass sets `command`, and says in `is_ready` whether the server answers."""

    command: Sequence[str | Path]
    crash_signal = signal.SIGKILL

    def __init__(self, owner: str | None = None) -> None:
        self.port, self.owner = free_port(), owner
        # Another user must be able to reach it, whatever TMPDIR is.
        self.folder = Path(tempfile.mkdtemp(prefix="lakelet-server-", dir="/tmp"))
        make_certificates(self.folder)
        self.authority = self.folder / "ca.crt"
        if owner:
            for path in self.folder, *self.folder.iterdir():
                shutil.chown(path, owner)

    def is_ready(self) -> bool:
        raise NotImplementedError

    def set_up(self, *command: str | Path) -> None:
        done = subprocess.run(command, cwd=self.folder, user=self.owner, capture_output=True)
        assert done.returncode == 0, done.stdout + done.stderr

    def start(self) -> None:
        log = self.folder / "server.log"
        with log.open("ab") as output:
            self.process = subprocess.Popen(
                self.command, cwd=self.folder, user=self.owner, stdout=output, stderr=output
            )

        def check() -> None:
            if self.process.poll() is not None:
                raise RuntimeError(f"the server did not start:\n{log.read_text()[-4000:]}")
            assert self.is_ready()

        eventually(check)

    def restart(self, crashes: bool = True) -> None:
        self.process.send_signal(self.crash_signal if crashes else signal.SIGINT)
        self.process.wait(60)
        self.start()

    def close(self) -> None:
        self.process.send_signal(self.crash_signal)
        self.process.wait()
        shutil.rmtree(self.folder, ignore_errors=True)
