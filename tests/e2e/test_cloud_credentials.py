"""The AWS SDK's sources of credentials, and Google's federation, with files and loopback mocks."""

import hashlib
import json
import os
import time
from pathlib import Path

import pytest

from harness.command import create_flags
from harness.identities import in_seconds, running_issuer
from harness.minio import LOOPBACK, PASSWORD, USER
from harness.proxy import Reply
from harness.samples import APPEND, labelled

ROLE = "arn:aws:iam::123456789012:role/writer"
KEYS = f"aws_access_key_id = {USER}\naws_secret_access_key = {PASSWORD}\n"
OTHER_KEYS = "aws_access_key_id = source-key\naws_secret_access_key = source-secret\n"


@pytest.fixture
def issuer():
    with running_issuer() as running:
        yield running


class Aws:
    """A user without keys, whose every AWS service but S3 is the issuer."""

    def __init__(self, lakelet, minio, table, issuer, home):
        self.lakelet, self.table, self.issuer, self.home = lakelet, table, issuer, home
        key, secret, token = minio.temporary_credentials().values()
        self.issued = {"AccessKeyId": key, "SecretAccessKey": secret, "SessionToken": token}
        self.environment = {
            "HOME": str(home),
            # Or the new home would have the component compiled again.
            "XDG_CACHE_HOME": os.environ.get("XDG_CACHE_HOME") or str(Path.home() / ".cache"),
            "AWS_CONFIG_FILE": str(home / "config"),
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_ALLOW_HTTP": "true",
            "AWS_ENDPOINT_URL_S3": minio.endpoint,
        }
        for service in ["", "_STS", "_SSO", "_SSO_OIDC"]:
            self.environment[f"AWS_ENDPOINT_URL{service}"] = issuer.url
        issuer.answer = self.answer

    def answer(self, request):
        key, secret, token = self.issued.values()
        if request.path.startswith("/federation/credentials"):
            role = {"accessKeyId": key, "secretAccessKey": secret, "sessionToken": token}
            return 200, {"roleCredentials": role | {"expiration": int(time.time() + 3600) * 1000}}
        issued = self.issued | {"Expiration": in_seconds(3600)}
        if request.path == "/container":
            return 200, issued | {"Token": token}
        action = request.form["Action"]
        xml = "".join(f"<{name}>{value}</{name}>" for name, value in issued.items())
        xml = f"<{action}Result><Credentials>{xml}</Credentials></{action}Result>"
        return 200, f"<{action}Response>{xml}</{action}Response>"

    def file(self, name, text):
        (path := self.home / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    def create(self, *flags, status=0, **variables):
        """Gives the log and the error, which must be free of credentials."""
        command = ["create", str(self.table), *create_flags(APPEND), "-v", *flags]
        result = self.lakelet.run(*command, env=self.environment | variables, status=status)
        assert list(self.table.objects()) == ([] if status else ["schema/schema-0"])
        for secret in [*self.issued.values(), PASSWORD, "source-secret", "hunter2"]:
            assert secret not in result.stderr + result.stdout
        return result.stderr


@pytest.fixture
def aws(lakelet, minio, s3, issuer, tmp_path):
    return Aws(lakelet, minio, s3.table("t"), issuer, tmp_path)


def test_a_named_profile_gives_keys_region_and_endpoint(aws, proxy):
    signed = set()

    def note(_method, headers, forward):
        signed.add(headers["authorization"].split("/")[2])
        return forward()

    proxy.dialect = note
    # If the endpoint were overlooked, the requests for Amazon would end at the issuer.
    aws.environment |= {"HTTPS_PROXY": aws.issuer.url, "https_proxy": aws.issuer.url}
    del aws.environment["AWS_ENDPOINT_URL_S3"], aws.environment["AWS_ENDPOINT_URL"]
    place = f"region = eu-west-1\nendpoint_url = http://{LOOPBACK}:{proxy.port}\n"
    aws.file("config", f"[default]\n{OTHER_KEYS}[profile lake]\n{place}")
    keys = aws.file("credentials", f"[lake]\n{KEYS}")
    aws.create(AWS_PROFILE="lake", AWS_SHARED_CREDENTIALS_FILE=str(keys))
    assert signed == {"eu-west-1"}


@pytest.mark.parametrize(
    ("flags", "variables"),
    [
        (
            [],
            {"AWS_PROFILE": "other", "AWS_ACCESS_KEY_ID": USER, "AWS_SECRET_ACCESS_KEY": PASSWORD},
        ),
        (
            ["--storage-option=aws_profile=default"],
            {"AWS_PROFILE": "other", "AWS_ACCESS_KEY_ID": "a", "AWS_SECRET_ACCESS_KEY": "b"},
        ),
        ([], {"AWS_PROFILE": ""}),
    ],
)
def test_an_option_beats_the_environments_keys_and_those_a_profile(aws, flags, variables):
    aws.file("config", f"[default]\n{KEYS}[profile other]\n{OTHER_KEYS}")
    aws.create(*flags, **variables)


def test_a_profile_assumes_its_role(aws):
    role = f"role_arn = {ROLE}\nsource_profile = source\nexternal_id = shop\n"
    aws.file("config", f"[profile lake]\n{role}[profile source]\n{OTHER_KEYS}")
    aws.create(AWS_PROFILE="lake")
    (asked,) = aws.issuer.requests
    assert (asked.form["RoleArn"], asked.form["ExternalId"]) == (ROLE, "shop")
    assert "Credential=source-key/" in asked.headers["authorization"]


def test_hadoops_options_assume_a_role(aws):
    options = {
        "access.key": "source-key",
        "secret.key": "source-secret",
        "aws.credentials.provider": "org.apache.hadoop.fs.s3a.auth.AssumedRoleCredentialProvider",
        "assumed.role.arn": ROLE,
        "assumed.role.session.name": "nightly",
        "assumed.role.sts.endpoint": f"{aws.issuer.url}/sts",
    }
    aws.create(*(f"--storage-option=fs.s3a.{name}={value}" for name, value in options.items()))
    (asked,) = aws.issuer.requests
    assert (asked.form["RoleArn"], asked.form["RoleSessionName"]) == (ROLE, "nightly")
    assert (asked.path, "=source-key/" in asked.headers["authorization"]) == ("/sts/", True)


def test_a_web_identity_is_exchanged(aws):
    token = aws.file("token", "hunter2")
    aws.create(AWS_WEB_IDENTITY_TOKEN_FILE=str(token), AWS_ROLE_ARN=ROLE)
    assert [request.form["WebIdentityToken"] for request in aws.issuer.requests] == ["hunter2"]


def test_a_container_gives_its_role(aws):
    url = f"{aws.issuer.url}/container"
    aws.create(AWS_CONTAINER_CREDENTIALS_FULL_URI=url, AWS_CONTAINER_AUTHORIZATION_TOKEN="hunter2")
    assert [request.headers["authorization"] for request in aws.issuer.requests] == ["hunter2"]


SSO = f"""sso_session = work
sso_account_id = 123456789012
sso_role_name = writer
[sso-session work]
sso_region = us-east-1
sso_start_url = http://{LOOPBACK}/start
"""


def test_a_session_of_sso_is_used(aws):
    aws.file("config", f"[profile lake]\n{SSO}")
    session = {"accessToken": "hunter2", "expiresAt": in_seconds(3600)}
    aws.file(f".aws/sso/cache/{hashlib.sha1(b'work').hexdigest()}.json", json.dumps(session))
    aws.create(AWS_PROFILE="lake")
    (asked,) = aws.issuer.requests
    assert asked.headers["x-amz-sso_bearer_token"] == "hunter2"


def test_a_process_is_asked_again_only_once_its_credentials_end(aws):
    for name, seconds in [("next", -1), ("later", 3600)]:
        aws.file(name, json.dumps(aws.issued | {"Version": 1, "Expiration": in_seconds(seconds)}))
    script = aws.file("issue.sh", "cd $HOME; cat next; cp later next; echo >> calls")
    aws.file("config", f"[default]\ncredential_process = sh {script}\n")
    aws.create()
    assert (aws.home / "calls").read_text() == "\n\n"


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ("", "no AWS profile `lake`"),
        (f"[default]\n{KEYS}", "no AWS profile `lake`"),
        ("[profile lake]\nregion = us-east-1\n", "`lake` has no credentials"),
        ("[profile lake]\naws_access_key_id = a\n", "aws_secret_access_key"),
        ("[profile lake]\naws_secret_access_key hunter2\n", "line 2"),
        (f"[profile lake]\nrole_arn = {ROLE}\nsource_profile = gone\n", "gone"),
        ("[profile lake]\ncredential_process = echo hunter2 >&2 && exit 3\n", "exited"),
        ("[profile lake]\ncredential_process = echo hunter2\n", "external process"),
        (f"[profile lake]\n{SSO}", "SSO"),
    ],
)
def test_a_broken_profile_never_falls_through_to_another_role(aws, config, cause):
    aws.file("config", config)
    role = {"AWS_CONTAINER_CREDENTIALS_FULL_URI": f"{aws.issuer.url}/container"}
    assert cause in aws.create(status=1, AWS_PROFILE="lake", **role)
    assert aws.issuer.requests == []


def test_no_credentials_at_all_are_told(aws):
    assert "AWS_PROFILE" in aws.create(status=1)


@pytest.mark.parametrize("code", ["AccessDenied", "ExpiredTokenException"])
def test_a_refused_role_is_told_without_what_the_service_repeats(aws, code):
    error = f"<Error><Code>{code}</Code><Message>hunter2</Message></Error>"
    aws.issuer.answer = lambda _: (403, f"<ErrorResponse>{error}</ErrorResponse>")
    token = aws.file("token", "hunter2")
    said = aws.create(status=1, AWS_WEB_IDENTITY_TOKEN_FILE=str(token), AWS_ROLE_ARN=ROLE)
    assert ("the web identity gave no credentials" in said, code in said) == (True, True)


def test_a_fetched_key_that_the_store_repeats_is_not_shown(aws, proxy):
    body = f"<Error><Code>No</Code><Message>{aws.issued['AccessKeyId']}?</Message></Error>".encode()
    proxy.on("", lambda _: Reply(403, [("Content-Length", str(len(body)))], body), times=None)
    said = aws.create(
        status=1,
        AWS_CONTAINER_CREDENTIALS_FULL_URI=f"{aws.issuer.url}/container",
        AWS_ENDPOINT_URL_S3=f"http://{LOOPBACK}:{proxy.port}",
    )
    assert "No: ***?" in said


@pytest.fixture
def federation(gcs, issuer, tmp_path):
    """The description of an external account, and an environment that names its file."""
    (tmp_path / "token").write_text("hunter2")
    account = {
        "type": "external_account",
        "audience": "//iam.example/pool",
        "subject_token_type": "urn:ietf:params:oauth:token-type:jwt",
        "token_url": f"{issuer.url}/exchange",
        "credential_source": {"file": str(tmp_path / "token")},
    }
    environment = gcs.environment | {
        "GOOGLE_BEARER_TOKEN": "",
        "GOOGLE_APPLICATION_CREDENTIALS": str(tmp_path / "account.json"),
        "GCE_METADATA_HOST": issuer.url.removeprefix("http://"),
        "GCE_METADATA_IP": issuer.url.removeprefix("http://"),
    }
    return account, environment


@pytest.mark.parametrize("impersonates", [False, True])
def test_google_exchanges_a_federated_token(
    lakelet, gcs, issuer, federation, tmp_path, impersonates
):
    def answer(request):
        if request.path != "/exchange":
            assert request.headers["authorization"] == "Bearer federated"
            return 200, {"accessToken": PASSWORD, "expireTime": in_seconds(3600)}
        token = "federated" if impersonates else PASSWORD
        kinds = {"issued_token_type": "access_token", "token_type": "Bearer"}
        return 200, kinds | {"access_token": token, "expires_in": 3600}

    (account, environment), issuer.answer, table = federation, answer, gcs.table("t")
    if impersonates:
        url = f"{issuer.url}/v1/projects/-/serviceAccounts/a@example.com:generateAccessToken"
        account["service_account_impersonation_url"] = url
    (tmp_path / "account.json").write_text(json.dumps(account))
    lakelet.create(table, APPEND)
    result = lakelet.run("write", table, lakelet.input(table, labelled("a")), "-v", env=environment)
    assert lakelet.rows(table) == labelled("a")
    assert len(issuer.requests) == 1 + impersonates
    assert issuer.requests[0].form["subject_token"] == "hunter2"
    assert not any(secret in result.stderr for secret in ["hunter2", PASSWORD])


def test_a_refused_exchange_is_told_without_the_token(lakelet, gcs, issuer, federation, tmp_path):
    account, environment = federation
    issuer.answer = lambda request: (400, {"error_description": request.body})
    (tmp_path / "account.json").write_text(json.dumps(account))
    said = lakelet.run("show", gcs.table("t"), env=environment, status=1).stderr
    assert ("gave no credentials" in said, "hunter2" in said) == (True, False)
