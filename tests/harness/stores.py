"""Stores other than S3, on loopback: HDFS, Azure's emulator, and models of OSS and GCS."""

import base64
import io
import os
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from pyarrow import fs

from harness import tools
from harness.java import Java
from harness.minio import BUCKET, LOOPBACK, PASSWORD, USER, Minio
from harness.proxy import Forward, Proxy, Reply
from harness.tables import Warehouse

AZURE_ACCOUNT = "lakelettest"
AZURE_KEY = base64.b64encode(b"the key of the tests' account").decode()


def _free_port() -> int:
    with socket.create_server((LOOPBACK, 0)) as probe:
        return int(probe.getsockname()[1])


@contextmanager
def _serving(folder: Path, port: int, *command: object, **environment: str) -> Iterator[None]:
    log = folder / "server.log"
    environment |= {"PATH": os.environ["PATH"], "HOME": str(folder)}
    with (
        log.open("wb") as output,
        subprocess.Popen(
            list(map(str, command)), cwd=folder, env=environment, stdout=output, stderr=output
        ) as server,
    ):
        try:
            deadline = time.monotonic() + 120
            while True:
                with socket.socket() as probe:
                    if probe.connect_ex((LOOPBACK, port)) == 0:
                        break
                if server.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError(f"{command[0]} did not start:\n{log.read_text()}")
                time.sleep(0.1)
            yield
        finally:
            server.kill()


class Hdfs(Java):
    """A mini cluster, with the calls of a pyarrow file system that `Table` makes."""

    def __init__(self, folder: Path) -> None:
        super().__init__(folder, "HdfsCluster", f"{tools.hdfs()}:{tools.hdfs()}/*")

    def _ask(self, action: str, path: str, **more: str) -> Any:
        return self._call(action, Warehouse("").table("t"), path=path, **more)

    def warehouse(self) -> Warehouse:
        return Warehouse("/lake", self, f"hdfs://{LOOPBACK}:{self._ask('port', '/')}")

    def get_file_info(self, selector: fs.FileSelector) -> list[fs.FileInfo]:
        sizes = self._ask("list", selector.base_dir)
        return [fs.FileInfo(path, fs.FileType.File, size=size) for path, size in sizes.items()]

    def status(self, path: str) -> Any:
        """A file's permissions, its count of replicas, and whether it is encrypted."""
        return tuple(self._ask("status", path))

    def create_dir(self, path: str) -> None:
        self._ask("mkdirs", path)

    def encryption_zone(self, path: str) -> Any:
        """Makes one, and gives the address of the KMS that has its key."""
        return self._ask("encrypt", path)

    def open_input_file(self, path: str) -> io.BytesIO:
        return io.BytesIO(base64.b64decode(self._ask("read", path)))

    @contextmanager
    def open_output_stream(self, path: str, compression: None) -> Iterator[io.BytesIO]:
        yield (file := io.BytesIO())
        self._ask("write", path, data=base64.b64encode(file.getvalue()).decode())


@contextmanager
def running_azurite(folder: Path) -> Iterator[Warehouse]:
    port, program = _free_port(), tools.azurite() / "node_modules/.bin/azurite-blob"
    flags = ["--disableTelemetry", "--inMemoryPersistence", "--silent", "--skipApiVersionCheck"]
    place = ["--blobHost", LOOPBACK, "--blobPort", port]
    accounts = f"{AZURE_ACCOUNT}:{AZURE_KEY}"
    with _serving(folder, port, program, *flags, *place, AZURITE_ACCOUNTS=accounts):
        authority = f"{LOOPBACK}:{port}"
        filesystem = fs.AzureFileSystem(
            AZURE_ACCOUNT,
            account_key=AZURE_KEY,
            blob_storage_authority=authority,
            dfs_storage_authority=authority,
            blob_storage_scheme="http",
            dfs_storage_scheme="http",
        )
        filesystem.create_dir(BUCKET)
        environment = {
            "AZURE_STORAGE_ACCOUNT_NAME": AZURE_ACCOUNT,
            "AZURE_STORAGE_ACCOUNT_KEY": AZURE_KEY,
            "AZURE_STORAGE_ENDPOINT": f"http://{authority}/{AZURE_ACCOUNT}",
            "AZURE_ALLOW_HTTP": "true",
        }
        yield Warehouse(BUCKET, filesystem, "az://", environment)


def as_oss(minio: Minio, proxy: Proxy, is_versioned: bool = False) -> Warehouse:
    """MinIO, behind a proxy that treats conditions as OSS's API reference says."""

    def answer(method: str, headers: dict[str, str], forward: Forward) -> Reply:
        if method == "PUT" and "if-none-match" in headers:
            return Reply.error(501, "NotImplemented")
        if method != "PUT" or headers.get("x-oss-forbid-overwrite") != "true" or is_versioned:
            return forward()
        headers["if-none-match"] = "*"
        reply = forward()
        return Reply.error(409, "FileAlreadyExists") if reply.status == 412 else reply

    proxy.dialect = answer
    environment = {
        "OSS_ENDPOINT": f"http://{LOOPBACK}:{proxy.port}",
        "OSS_ACCESS_KEY_ID": USER,
        "OSS_ACCESS_KEY_SECRET": PASSWORD,
        "OSS_ALLOW_HTTP": "true",
    }
    return replace(minio.warehouse("oss"), scheme="oss://", environment=environment)


def as_gcs(minio: Minio, proxy: Proxy) -> Warehouse:
    """MinIO, behind a proxy that treats tokens and conditions as GCS's XML API does."""

    def answer(method: str, headers: dict[str, str], forward: Forward) -> Reply:
        if headers.pop("authorization", None) != f"Bearer {PASSWORD}":
            return Reply.error(401, "AuthenticationRequired")
        if headers.get("x-goog-if-generation-match") == "0":
            headers["if-none-match"] = "*"
        return forward()

    proxy.dialect = answer
    environment = {
        "GOOGLE_BASE_URL": f"http://{LOOPBACK}:{proxy.port}",
        "GOOGLE_BEARER_TOKEN": PASSWORD,
        "GOOGLE_ALLOW_HTTP": "true",
    }
    return Warehouse(minio.public_bucket(), minio.filesystem(), "gs://", environment)
