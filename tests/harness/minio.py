"""A real S3 server on loopback."""

import base64
import hashlib
import hmac
import http.client
import json
import os
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from email.utils import formatdate
from pathlib import Path
from xml.etree import ElementTree

from pyarrow import fs

from harness import tools
from harness.tables import Warehouse

LOOPBACK = "127.0.0.1"
BUCKET = "lake"
USER = "lakelet-test"
PASSWORD = "lakelet-test-password"
REGION = "us-east-1"
# The name of the one key in the server's built-in KMS.
KMS_KEY = "lake-key"


def _signed(resource: str) -> dict[str, str]:
    """The headers of a PUT, in version 2 of S3's signatures."""
    date = formatdate(usegmt=True)
    digest = hmac.digest(PASSWORD.encode(), f"PUT\n\n\n{date}\n{resource}".encode(), "sha1")
    return {"Date": date, "Authorization": f"AWS {USER}:{base64.b64encode(digest).decode()}"}


def _signed_for_sts(host: str, body: bytes) -> dict[str, str]:
    """The headers of a POST to the token service, which takes only version 4."""
    now = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())
    scope = f"{now[:8]}/{REGION}/sts/aws4_request"
    request = f"POST\n/\n\nhost:{host}\nx-amz-date:{now}\n\nhost;x-amz-date\n"
    request += hashlib.sha256(body).hexdigest()
    text = f"AWS4-HMAC-SHA256\n{now}\n{scope}\n{hashlib.sha256(request.encode()).hexdigest()}"
    key = f"AWS4{PASSWORD}".encode()
    for part in [*scope.split("/"), text]:
        key = hmac.digest(key, part.encode(), "sha256")
    signature = f"Credential={USER}/{scope}, SignedHeaders=host;x-amz-date, Signature={key.hex()}"
    return {
        "X-Amz-Date": now,
        "Content-Type": "application/x-www-form-urlencoded",
        "Authorization": f"AWS4-HMAC-SHA256 {signature}",
    }


@dataclass(frozen=True)
class Minio:
    port: int
    # Where it keeps its buckets.
    folder: Path

    @property
    def endpoint(self) -> str:
        return f"http://{LOOPBACK}:{self.port}"

    def filesystem(self) -> fs.FileSystem:
        return fs.S3FileSystem(
            access_key=USER,
            secret_key=PASSWORD,
            region=REGION,
            endpoint_override=self.endpoint,
            allow_bucket_creation=True,
        )

    def warehouse(self, name: str) -> Warehouse:
        return Warehouse(
            root=f"{BUCKET}/{name}",
            filesystem=self.filesystem(),
            scheme="s3://",
            environment={
                "AWS_ENDPOINT_URL": self.endpoint,
                "AWS_ACCESS_KEY_ID": USER,
                "AWS_SECRET_ACCESS_KEY": PASSWORD,
                "AWS_REGION": REGION,
                "AWS_ALLOW_HTTP": "true",
            },
            catalog_options={
                "s3.endpoint": self.endpoint,
                "s3.access-key": USER,
                "s3.secret-key": PASSWORD,
                "s3.region": REGION,
                "s3.path-style-access": "true",
            },
        )

    def public_bucket(self) -> str:
        """Makes a bucket that takes requests without a signature."""
        self.filesystem().create_dir(name := "public")
        grant = {"Effect": "Allow", "Principal": "*", "Action": "s3:*"}
        grant["Resource"] = f"arn:aws:s3:::{name}*"
        policy = json.dumps({"Version": "2012-10-17", "Statement": [grant]}).encode()
        with closing(http.client.HTTPConnection(LOOPBACK, self.port)) as connection:
            connection.request("PUT", f"/{name}?policy", policy, _signed(f"/{name}?policy"))
            response = connection.getresponse()
            assert response.status == 204, response.read()
        return name

    def temporary_credentials(self) -> dict[str, str]:
        """A key, its secret and a session token, as environment variables."""
        body = b"Action=AssumeRole&Version=2011-06-15"
        with closing(http.client.HTTPConnection(LOOPBACK, self.port)) as connection:
            connection.request("POST", "/", body, _signed_for_sts(f"{LOOPBACK}:{self.port}", body))
            response = connection.getresponse()
            answer = response.read()
        assert response.status == 200, answer
        names = {
            "AWS_ACCESS_KEY_ID": "AccessKeyId",
            "AWS_SECRET_ACCESS_KEY": "SecretAccessKey",
            "AWS_SESSION_TOKEN": "SessionToken",
        }
        given = ElementTree.fromstring(answer)
        return {variable: given.findtext(f".//{{*}}{name}", "") for variable, name in names.items()}

    def is_ready(self) -> bool:
        with closing(http.client.HTTPConnection(LOOPBACK, self.port, timeout=5)) as connection:
            try:
                connection.request("GET", "/minio/health/cluster")
                return connection.getresponse().status == 200
            except OSError:
                return False


@contextmanager
def running_minio(folder: Path) -> Iterator[Minio]:
    program = tools.minio() / "bin/minio"
    with socket.create_server((LOOPBACK, 0)) as probe:
        minio = Minio(probe.getsockname()[1], folder / "data")
    environment = {
        "PATH": os.environ["PATH"],
        "HOME": str(folder),
        "MINIO_ROOT_USER": USER,
        "MINIO_ROOT_PASSWORD": PASSWORD,
        "MINIO_KMS_SECRET_KEY": f"{KMS_KEY}:{base64.b64encode(bytes(range(32))).decode()}",
        "MINIO_UPDATE": "off",
        "MINIO_BROWSER": "off",
        "MINIO_CALLHOME_ENABLE": "off",
    }
    log = folder / "minio.log"
    command = [str(program), "server", "--address", f"{LOOPBACK}:{minio.port}", str(minio.folder)]
    with (
        log.open("wb") as output,
        subprocess.Popen(command, env=environment, stdout=output, stderr=output) as server,
    ):
        try:
            deadline = time.monotonic() + 120
            while not minio.is_ready():
                if server.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError(f"MinIO did not start:\n{log.read_text()}")
                time.sleep(0.1)
            minio.filesystem().create_dir(BUCKET)
            yield minio
        finally:
            server.kill()
