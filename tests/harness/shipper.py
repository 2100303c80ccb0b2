"""syslog-ng, as Debian packages it, sending a file's lines to the HTTP service."""

import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from harness import tools
from harness.javascript import TOKEN

EXAMPLE = tools.ROOT / "examples/http/syslog-ng.conf"


@contextmanager
def shipping(folder: Path, file: Path, url: str) -> Iterator[subprocess.Popen[bytes]]:
    """With the example's configuration."""
    files = {"persist-file": "state", "pidfile": "pid", "control": "control"}
    flags = [f"--{flag}={folder / name}" for flag, name in files.items()]
    command = [str(tools.syslog_ng()), "--foreground", "--stderr", "--no-caps", "-f", str(EXAMPLE)]
    settings = {"LOG_FILE": str(file), "TABLE_URL": url, "LAKELET_TOKEN": TOKEN}
    with subprocess.Popen([*command, *flags], env=settings) as shipper:
        try:
            yield shipper
        finally:
            shipper.kill()
