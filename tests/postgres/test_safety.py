"""Credentials, privileges, cancelling, and what a connection pays."""

import shutil
import time
import uuid
from contextlib import closing
from pathlib import Path

from sessions import error, rows

from harness.minio import PASSWORD
from harness.postgres_host import LakePostgres, declare_server
from harness.proxy import meanwhile
from harness.samples import KEYED
from harness.tools import ROOT

SERVER = "CREATE SERVER own FOREIGN DATA WRAPPER lakelet OPTIONS"
TABLE = "CREATE FOREIGN TABLE {} (id int, v text) SERVER {} OPTIONS (table 'test.t')"


def test_only_privileged_roles_reach_the_machines_files_and_identity(db, make, s3):
    make()
    role = f"role_{uuid.uuid4().hex}"
    db.execute(f"""
        CREATE ROLE {role}; GRANT CREATE ON SCHEMA public TO {role}; GRANT SELECT ON t TO {role};
        GRANT USAGE ON FOREIGN DATA WRAPPER lakelet TO {role};
        GRANT USAGE ON FOREIGN SERVER lake TO {role}; SET ROLE {role}""")
    mapping = "CREATE USER MAPPING FOR CURRENT_USER SERVER lake OPTIONS"
    for statement in [
        f"{SERVER} (warehouse '/tmp')",
        f"{SERVER} (warehouse 'file:///tmp')",
        f"{SERVER} (warehouse 's3://lake', uri 'http://127.0.0.1:1')",
        f"{SERVER} (warehouse 's3://lake', aws_profile 'default')",
        f"{mapping} (machine_credentials 'true')",
        "TABLE t",
        "TABLE lakelet.commits",
        "SELECT lakelet.call('t', 'truncate')",
    ]:
        assert (statement, error(db, statement).sqlstate) == (statement, "42501")
    declare_server(db, s3, "own")
    db.execute(TABLE.format("mine", "own"))
    db.execute("INSERT INTO mine VALUES (1, 'a')")
    assert rows(db, "TABLE mine") == [(1, "a")]


def test_a_plain_roles_server_gets_nothing_of_the_environment(server, lakelet, s3, monkeypatch):
    lakelet.create(s3.table("t"), KEYED)
    # MinIO refuses a request that has this key, since it is not encrypted.
    monkeypatch.setenv("AWS_SERVER_SIDE_ENCRYPTION", "sse-c")
    monkeypatch.setenv("AWS_SSE_CUSTOMER_KEY_BASE64", "A" * 43 + "=")
    with closing(LakePostgres(server.programs)) as own, closing(own.connect()) as db:
        db.execute(
            "CREATE EXTENSION lakelet; CREATE ROLE plain; GRANT ALL ON SCHEMA public TO plain"
        )
        declare_server(db, s3)
        db.execute(TABLE.format("t", "lake"))
        assert error(db, "TABLE t").sqlstate == "58030"
        db.execute("GRANT USAGE ON FOREIGN DATA WRAPPER lakelet TO plain; SET ROLE plain")
        declare_server(db, s3, "own")
        db.execute(TABLE.format("mine", "own"))
        assert rows(db, "TABLE mine") == []


def test_credentials_show_nowhere(server, db, make):
    make()
    assert "user mapping" in str(
        error(db, f"{SERVER} (warehouse 's3://lake', \"s3.secret-key\" 'x')")
    )
    db.execute("INSERT INTO t VALUES (1, 'a')")
    shown = str([rows(db, "EXPLAIN (VERBOSE, ANALYZE) TABLE t"), rows(db, "TABLE lakelet.commits")])
    wrong = "SET aws_secret_access_key 'the-wrong-secret'"
    db.execute(f"ALTER USER MAPPING FOR CURRENT_USER SERVER lake OPTIONS ({wrong})")
    failure = error(db, "TABLE t")
    assert failure.sqlstate == "58030"
    for secret in PASSWORD, "the-wrong-secret":
        assert secret not in shown + str(failure) + server.log()


def test_a_timeout_ends_a_statement_that_waits_for_the_store(connect, lakelet, s3, proxy):
    db = connect()
    lakelet.create(s3.table("t"), KEYED)
    db.execute("CREATE EXTENSION lakelet")
    declare_server(db, proxy.route(s3.table("t")).warehouse)
    db.execute(TABLE.format("t", "lake"))
    proxy.on("GET ", meanwhile(lambda: time.sleep(2)), times=None)
    db.execute("SET statement_timeout = 300")
    assert "statement timeout" in str(error(db, "INSERT INTO t VALUES (1, 'a')"))
    proxy.rules.clear()
    db.execute("RESET statement_timeout")
    assert rows(db) == []


def test_only_a_session_that_uses_it_has_threads_and_they_take_no_signal(server, db, connect, make):
    make()
    db.execute("INSERT INTO t SELECT n, 'a' FROM generate_series(1, 500000) n")
    idle = connect()
    idle.execute("SELECT 1")

    def others(process):
        return [it for it in Path(f"/proc/{process}/task").iterdir() if it.name != str(process)]

    assert others(server.process.pid) == others(idle.info.backend_pid) == []
    masks = [
        (it / "status").read_text().split("SigBlk:")[1].split()[0]
        for it in others(db.info.backend_pid)
    ]
    # SIGINT, SIGUSR1, SIGALRM and SIGTERM.
    assert {int(mask, 16) & 0x6202 for mask in masks} == {0x6202}


def test_a_trap_fails_the_statement_and_not_the_server(server, lakelet, s3, monkeypatch):
    lakelet.create(s3.table("t"), KEYED)
    rogue = shutil.copy(ROOT / "target/tmp/rogue-guest.wasm", server.folder)
    monkeypatch.setenv("LAKELET_PLUGIN_COMPONENT", rogue)
    with closing(LakePostgres(server.programs)) as own, closing(own.connect()) as db:
        db.execute("CREATE EXTENSION lakelet")
        declare_server(db, s3)
        db.execute(TABLE.format("t", "lake"))
        for step in "trap", "recurse":
            call = f"SELECT lakelet.call('t', 'verify', '{{\"{step}\": \"on purpose\"}}')"
            assert "[sandbox]" in str(error(db, call))
        assert error(db, "SELECT 1 / 0").sqlstate == "22012"
