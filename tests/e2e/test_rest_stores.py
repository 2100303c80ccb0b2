"""DLF's signatures, checked by Paimon's own signers, and the store options that a server sends."""

import json
import time
from dataclasses import replace

import pytest

from harness.catalogs import TOKEN, CatalogJava, CatalogLakelet, json_reply
from harness.command import Lakelet
from harness.identities import in_seconds, running_issuer
from harness.minio import KMS_KEY
from harness.proxy import running_proxy
from harness.samples import KEYED, labelled

pytestmark = pytest.mark.xdist_group("rest-stores")

KEY = {"dlf.access-key-id": "the-key-id", "dlf.access-key-secret": TOKEN}
both_signers = pytest.mark.parametrize("signer", ["default", "openapi"])


@pytest.fixture
def catalog(catalog_servers, tmp_path):
    found = catalog_servers.rest()
    CatalogLakelet(tmp_path, found).run("database", "create", found.database)
    return found


@pytest.fixture
def front(catalog):
    with running_proxy(catalog.port) as running:
        yield running


def as_dlf(catalog, options):
    kept = {name: value for name, value in catalog.options.items() if name != "token"}
    return replace(catalog, options=kept | {"token.provider": "dlf"} | options).with_options(
        {"dlf.region": "cn-hangzhou"}
    )


def temporary_key(name, seconds):
    key = {"AccessKeyId": name, "AccessKeySecret": TOKEN, "SecurityToken": f"token-of-{name}"}
    return key | {"Expiration": in_seconds(seconds)}


@both_signers
@pytest.mark.parametrize(
    "key", [KEY, KEY | {"dlf.access-key-id": "STS.a", "dlf.security-token": "token-of-STS.a"}]
)
def test_dlf_takes_our_signatures_and_javas(catalog_servers, catalog, front, tmp_path, signer, key):
    dlf = as_dlf(catalog, key | {"dlf.signing-algorithm": signer})
    lakelet, table = CatalogLakelet(tmp_path, dlf.behind(front)), catalog.table("a b+c~é")
    lakelet.create(table, KEYED)
    lakelet.write(table, labelled("é"))
    assert CatalogJava(catalog_servers, dlf).rows(table) == labelled("é")

    statuses = []

    def second_page(forward):
        statuses.append(forward().status)
        return json_reply({"tables": []})

    front.on(r"GET .*/tables$", lambda _: json_reply({"tables": [], "nextPageToken": "a b&*~é"}))
    front.on(r"GET .*\?pageToken=", second_page)
    lakelet.run("table", "list", catalog.database)
    assert statuses == [200]
    lakelet.run("table", "drop", table)


@both_signers
def test_a_wrong_dlf_key_is_told_and_not_shown(catalog, tmp_path, signer):
    wrong = KEY | {"dlf.access-key-secret": "hunter2", "dlf.signing-algorithm": signer}
    lakelet = CatalogLakelet(tmp_path, as_dlf(catalog, wrong))
    said = lakelet.run("database", "list", "-v", status=1).stderr
    assert ("401; check the `dlf.` options" in said, "hunter2" in said) == (True, False)


def test_dlfs_key_file_is_read_again_when_its_key_ends(catalog, front, tmp_path):
    file, tokens = tmp_path / "key.json", []
    file.write_text(json.dumps(temporary_key("STS.old", -1)))

    def note(_method, headers, forward):
        tokens.append(headers["x-dlf-security-token"])
        file.write_text(json.dumps(temporary_key("STS.new", 7200)))
        return forward()

    front.dialect = note
    lakelet = CatalogLakelet(tmp_path, as_dlf(catalog, {"dlf.token-path": file}).behind(front))
    lakelet.run("database", "list")
    assert tokens == ["token-of-STS.old", "token-of-STS.new"]

    file.write_text('{"AccessKeyId": ["hunter2"]}')
    error = lakelet.error("database", "list")
    assert ("`dlf.token-path`" in error["message"], "hunter2" in str(error)) == (True, False)


def test_dlf_takes_the_role_of_a_machine(catalog, tmp_path):
    with running_issuer() as issuer:
        answers = {"/roles/": "writer", "/roles/writer": temporary_key("STS.ecs", 7200)}
        issuer.answer = lambda request: (200, answers[request.path])
        options = {"dlf.token-loader": "ecs", "dlf.token-ecs-metadata-url": f"{issuer.url}/roles/"}
        CatalogLakelet(tmp_path, as_dlf(catalog, options)).run("database", "list")
    assert [request.path for request in issuer.requests] == list(answers)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"dlf.access-key-id": "a"}, "`dlf.access-key-secret`"),
        (KEY | {"dlf.signing-algorithm": "v9"}, "`dlf.signing-algorithm`"),
        (KEY | {"dlf.acess-key": "a"}, "`dlf.acess-key`"),
        (KEY | {"token.provider": "bear"}, "token.provider=dlf"),
    ],
)
def test_wrong_dlf_options_are_refused_by_name(catalog, tmp_path, options, cause):
    error = CatalogLakelet(tmp_path, as_dlf(catalog, options)).error("database", "list")
    assert cause in error["message"]


@pytest.fixture
def serve(catalog, front, proxy, s3, tmp_path):
    """Has the server send options for the table `t`, which the proxy places on MinIO."""
    elsewhere = proxy.route(s3.table("t"))
    CatalogLakelet(tmp_path, catalog).create(catalog.table(), KEYED)
    Lakelet(tmp_path).create(elsewhere, KEYED)
    reach = s3.catalog_options | {
        "s3.endpoint": elsewhere.warehouse.environment["AWS_ENDPOINT_URL"]
    }
    reach["s3.connection.ssl.enabled"] = "false"

    def serve(sent, own):
        def config(forward):
            served = json.loads(forward().body)
            served["defaults"] |= sent.get("defaults", {})
            return json_reply(served | {"overrides": sent.get("overrides", {})})

        def table(forward):
            described = json.loads(forward().body)
            described["schema"]["options"] |= sent.get("table", {})
            return json_reply(described | {"path": str(elsewhere)})

        token = {"token": reach | sent.get("token", {}), "expiresAtMillis": int(time.time()) * 2000}
        front.on(r"GET /v1/config", config, times=None)
        front.on(r"GET .*/tables/t$", table, times=None)
        front.on(r"GET .*/token$", lambda _: json_reply(token), times=None)
        options = {"data-token.enabled": "true", "s3.session-token": "the-users-own"} | own
        lakelet = CatalogLakelet(tmp_path, catalog.behind(front).with_options(options))
        proxy.requests.clear()
        rows = lakelet.input(catalog.table(), labelled("a"))
        return lakelet.run("prepare", catalog.table(), rows, "--out=message", status=None)

    return serve


@pytest.mark.parametrize("place", ["defaults", "overrides", "table", "token"])
def test_encryption_that_a_server_asks_for_is_honoured(serve, proxy, place):
    methods = set()

    def note(method, headers, forward):
        if method == "PUT":
            methods.add(headers.get("x-amz-server-side-encryption"))
        return forward()

    proxy.dialect = note
    kms = {"fs.s3a.encryption.algorithm": "SSE-KMS", "fs.s3a.encryption.key": KMS_KEY}
    own = {"fs.s3a.encryption.algorithm": "AES256"} if place in ("overrides", "token") else {}
    result = serve({place: kms | {"fs.s3a.threads.max": "9"}}, own)
    assert (result.status, methods) == (0, {"aws:kms"}), result.stderr


@pytest.mark.parametrize(
    ("place", "name"),
    [
        *((place, "s3.acl.default") for place in ["defaults", "overrides", "table", "token"]),
        ("table", "s3.endpoint"),
    ],
)
def test_what_a_server_sends_and_we_cannot_honour_is_refused(serve, proxy, place, name):
    result = serve({place: {name: f"http://127.0.0.1:{proxy.port}"}}, {})
    assert (result.status, f"`{name}`" in result.stderr, proxy.requests) == (1, True, [])
