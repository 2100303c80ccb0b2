"""What is particular to OSS, and stores that cannot be trusted with a commit."""

from dataclasses import replace

import pytest

from harness.command import create_flags
from harness.minio import PASSWORD
from harness.proxy import keep_but_answer
from harness.samples import APPEND, KEYED, labelled
from harness.stores import AZURE_KEY, as_oss


def test_a_versioned_oss_bucket_is_refused_before_a_commit(lakelet, minio, proxy, oss):
    table = oss.table("t")
    lakelet.create(table, APPEND)
    as_oss(minio, proxy, is_versioned=True)
    error = lakelet.error("write", table, lakelet.input(table, labelled("a")))
    assert "versioning" in error["message"]
    assert list(table.objects()) == ["schema/schema-0"]


def test_a_gcs_endpoint_that_ignores_conditions_is_refused(lakelet, proxy, gcs):
    def careless(_method, headers, forward):
        del headers["authorization"]
        return forward()

    proxy.dialect = careless
    error = lakelet.error("create", gcs.table("t"), *create_flags(APPEND))
    assert ("ignores conditional puts" in error["message"], gcs.table("t").objects()) == (True, {})


@pytest.mark.parametrize("status", [500, None])
def test_a_lost_reply_of_oss_lands_once(lakelet, readers, proxy, oss, status):
    table = oss.table("t")
    lakelet.create(table, APPEND)
    rule = proxy.on("PUT .*/snapshot-1$", keep_but_answer(status))
    assert lakelet.write(table, labelled("a"))["snapshot"] == rule.hits == 1
    readers.expect(table, labelled("a"), by=["java"])


def test_oss_takes_paimons_settings_and_never_amazons(lakelet, oss, s3):
    own = oss.environment
    names = {"endpoint": "ENDPOINT", "accessKeyId": "ACCESS_KEY_ID"}
    names["accessKeySecret"] = "ACCESS_KEY_SECRET"
    flags = [f"--catalog-option=fs.oss.{key}={own[f'OSS_{name}']}" for key, name in names.items()]
    flags += [f"--catalog={oss.location}", "--storage-option=allow_http=true"]
    assert lakelet.json(*flags, "database", "create", "shop")["changed"]
    table = replace(oss, environment=s3.environment).table("t")
    assert "OSS_ACCESS_KEY_ID" in lakelet.error("show", table)["message"]


@pytest.mark.parametrize(
    ("store", "variable", "secret"),
    [
        ("gcs", "GOOGLE_BEARER_TOKEN", PASSWORD),
        ("oss", "OSS_ACCESS_KEY_SECRET", PASSWORD),
        pytest.param(
            "azure", "AZURE_STORAGE_ACCOUNT_KEY", AZURE_KEY, marks=pytest.mark.xdist_group("azure")
        ),
    ],
)
def test_credentials_reach_no_file_and_no_error(request, lakelet, store, variable, secret):
    table = request.getfixturevalue(store).table("t")
    lakelet.create(table, KEYED)
    message = lakelet.prepare(table, labelled("a"))
    stored = [message.read_bytes(), *map(table.read, table.objects())]
    assert not any(secret.encode() in each for each in stored)
    wrong = secret[:8].swapcase() + secret[8:]
    result = lakelet.run("commit", table, message, env={variable: wrong}, status=1)
    assert "access was denied" in result.stderr
    assert wrong not in result.stderr + result.stdout
