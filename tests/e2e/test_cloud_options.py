"""Paimon's and Hadoop's names for a store's settings are honoured or refused."""

import base64
import random

import pyarrow as pa
import pytest

from harness.command import create_flags
from harness.identities import running_issuer
from harness.minio import BUCKET, KMS_KEY, LOOPBACK
from harness.samples import APPEND, labelled
from harness.stores import AZURE_ACCOUNT, AZURE_KEY

SSE = "x-amz-server-side-encryption"
KMS = {"fs.s3a.encryption.algorithm": "SSE-KMS", "fs.s3a.encryption.key": KMS_KEY}
on_azure = pytest.mark.xdist_group("azure")


def flags(options):
    return [f"--storage-option={name}={value}" for name, value in options.items()]


def watch(proxy):
    """Each request's headers from now on."""
    seen = []

    def note(method, headers, forward):
        seen.append(headers | {"method": method})
        return forward()

    proxy.dialect = note
    return seen


def is_on_disk(minio, table, text):
    files = (path for path in (minio.folder / table.root).rglob("*") if path.is_file())
    return any(text.encode() in path.read_bytes() for path in files)


def test_sse_kms_encrypts_every_object_also_one_in_parts(lakelet, minio, proxy, s3):
    plain, table = s3.table("plain"), proxy.route(s3.table("t"))
    noise = random.Random(1).randbytes(9 << 20)
    rows = pa.table({"confidential": ["confidential"], "noise": [noise]})
    write = [lakelet.save(rows), "--create", "-o", "file.compression=none"]
    lakelet.run("write", plain, *write)
    seen = watch(proxy)
    lakelet.run("write", table, *write, *flags(KMS))

    assert is_on_disk(minio, plain, "confidential")
    assert not is_on_disk(minio, table, "confidential")
    assert lakelet.scan(table).to_pydict() == rows.to_pydict()
    assert proxy.seen(r"POST .*\?uploads")
    creations = proxy.seen(r"PUT [^?]*$|POST .*\?uploads")
    asked = [(each[SSE], each[f"{SSE}-aws-kms-key-id"]) for each in seen if SSE in each]
    assert asked == [("aws:kms", KMS_KEY)] * len(creations)


def test_a_customers_key_goes_with_reads_and_into_no_message(lakelet, proxy, s3):
    """MinIO takes such a key only over TLS, so its refusal is what we get."""
    key, seen = base64.b64encode(bytes(range(32))).decode(), watch(proxy)
    options = {"s3.server-side-encryption-algorithm": "SSE-C", "s3.server-side-encryption.key": key}
    table = proxy.route(s3.table("t"))
    result = lakelet.run("create", table, *create_flags(APPEND), "-v", *flags(options), status=1)
    assert {each.get(f"{SSE}-customer-key") for each in seen} - {None} == {key}
    assert (key in result.stderr, table.objects()) == (False, {})


def test_hadoops_names_alone_reach_a_bucket(lakelet, minio, s3):
    options = s3.catalog_options | {
        "s3.endpoint": f"{LOOPBACK}:{minio.port}",
        "s3.secret-key": "that-of-other-buckets",
        f"fs.s3a.bucket.{BUCKET}.secret.key": s3.catalog_options["s3.secret-key"],
        "fs.s3a.bucket.other.acl.default": "PublicRead",
        "fs.s3a.connection.ssl.enabled": "false",
        "fs.s3a.connection.maximum": "100",
        "fs.s3a.aws.credentials.provider": "org.apache.hadoop.fs.s3a.SimpleAWSCredentialsProvider",
    }
    lakelet.run("create", str(s3.table("t")), *create_flags(APPEND), *flags(options))
    assert list(s3.table("t").objects()) == ["schema/schema-0"]


@pytest.mark.parametrize(
    ("store", "name", "value"),
    [
        ("s3", "fs.s3a.encryption.algorithm", "CSE-KMS"),
        ("s3", "hadoop.fs.s3a.acl.default", "BucketOwnerFullControl"),
        ("s3", "s3a.encryption.key", "hunter2"),
        ("s3", "aws_sse_kms_key_id", "hunter2"),
        ("s3", "s3.aws.credentials.provider", "com.example.Hunter2"),
        ("s3", "fs.s3a.assumed.role.policy", "hunter2"),
        ("s3", "fs.s3a.encrypton.algorithm", "hunter2"),
        ("oss", "fs.oss.server-side-encryption-key-id", "hunter2"),
        ("gcs", "fs.gs.encryption.key", "hunter2"),
    ],
)
def test_what_cannot_be_honoured_is_refused_by_name(request, lakelet, store, name, value):
    table = request.getfixturevalue(store).table("t")
    error = lakelet.error("create", table, *create_flags(APPEND), *flags({name: value}))
    assert (f"`{name}`" in error["message"], value in str(error)) == (True, False)
    assert table.objects() == {}


def at_account(azure, scheme, service):
    """The URL of the table `t` that names its account."""
    host = f"{BUCKET}@{AZURE_ACCOUNT}.{service}.core.windows.net"
    return scheme + "://" + azure.table("t").root.replace(BUCKET, host, 1)


def without_key(azure):
    """If a key were overlooked, the look for a managed identity would end at the emulator."""
    kept = {name: value for name, value in azure.environment.items() if "ACCOUNT" not in name}
    return kept | {"AZURE_MSI_ENDPOINT": kept["AZURE_STORAGE_ENDPOINT"]}


@on_azure
def test_wasbs_takes_the_key_of_its_own_account(lakelet, azure):
    options = {
        f"fs.azure.account.key.{AZURE_ACCOUNT}.blob.core.windows.net": AZURE_KEY,
        "fs.azure.account.key.other.blob.core.windows.net": base64.b64encode(b"other").decode(),
    }
    url = at_account(azure, "wasbs", "blob")
    lakelet.run("create", url, *create_flags(APPEND), *flags(options), env=without_key(azure))
    lakelet.write(azure.table("t"), labelled("a"))
    assert lakelet.rows(azure.table("t")) == labelled("a")


@on_azure
def test_a_connection_string_serves_as_variable_and_as_option(lakelet, azure):
    environment, url = without_key(azure), str(azure.table("t"))
    text = f"DefaultEndpointsProtocol=http;AccountName={AZURE_ACCOUNT};AccountKey={AZURE_KEY};"
    text += f"BlobEndpoint={environment.pop('AZURE_STORAGE_ENDPOINT')};"
    name = "AZURE_STORAGE_CONNECTION_STRING"
    lakelet.run("create", url, *create_flags(APPEND), env=environment | {name: text})
    lakelet.run("show", url, *flags({name: text}), env=environment)
    assert list(azure.table("t").objects()) == ["schema/schema-0"]

    other = text.replace(f"={AZURE_ACCOUNT}", "=other")
    for wrong in [text.replace("AccountKey=", ""), text + "Secret=1", other]:
        url = at_account(azure, "abfss", "dfs")
        result = lakelet.run("show", url, *flags({name: wrong}), env=without_key(azure), status=1)
        assert "connection string" in result.stderr
        assert AZURE_KEY.rstrip("=").lower() not in result.stderr.lower()


def test_abfs_signs_in_with_hadoops_client_credentials(lakelet):
    with running_issuer() as issuer, running_issuer() as blobs:
        issuer.answer = lambda _: (200, {"access_token": "the-bearer", "expires_in": 3600})
        options = {
            "auth.type": "OAuth",
            "oauth.provider.type": "org.apache.hadoop.fs.azurebfs.oauth2.ClientCredsTokenProvider",
            "oauth2.client.id": "client",
            "oauth2.client.secret": "the-client-secret",
            "oauth2.client.endpoint": f"{issuer.url}/tenant/oauth2/token",
        }
        host = "shop.dfs.core.windows.net"
        named = {f"fs.azure.account.{name}.{host}": value for name, value in options.items()}
        environment = {"AZURE_STORAGE_ENDPOINT": blobs.url, "AZURE_ALLOW_HTTP": "true"}
        environment |= {"AZURE_MSI_ENDPOINT": blobs.url, "AZURE_AUTHORITY_HOST": blobs.url}
        lakelet.run("show", f"abfss://lake@{host}/t", *flags(named), env=environment, status=1)
    asked = issuer.requests[0]
    assert asked.path == "/tenant/oauth2/v2.0/token"
    assert (asked.form["client_id"], asked.form["client_secret"]) == ("client", "the-client-secret")
    assert {request.headers["authorization"] for request in blobs.requests} == {"Bearer the-bearer"}


@pytest.mark.parametrize("flag", ["--storage-option", "--catalog-option", "--option"])
@pytest.mark.parametrize(
    "line", ["s3.secret-key: aHVudGVyMg==", "spark.hadoop.fs.s3a.secret.key aHVudGVyMg="]
)
def test_a_pasted_line_is_refused_without_its_secret(lakelet, s3, flag, line):
    table = s3.table("t")
    if flag == "--option":
        line = line.removeprefix("spark.hadoop.").replace(":", "").replace(" ", "=")
    result = lakelet.run("create", table, *create_flags(APPEND), f"{flag}={line}", status=1)
    assert ("secret" in result.stderr, "aHVudGVyMg" in result.stderr) == (True, False)
    assert table.objects() == {}


def test_an_empty_option_does_not_turn_encryption_off(lakelet, proxy, s3):
    table, seen = proxy.route(s3.table("t")), watch(proxy)
    lakelet.run(
        "create", table, *create_flags(APPEND), *flags(KMS | {"s3.encryption.algorithm": ""})
    )
    assert {each.get(SSE) for each in seen if each["method"] == "PUT"} == {"aws:kms"}
