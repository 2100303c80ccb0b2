"""The JavaScript host beside the Rust one, and on a store that fails."""

import json
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

from harness import tools
from harness.command import PATIENCE_SECONDS
from harness.hosts import HostError, JavaScriptSubject
from harness.javascript import EDGE, QUIET, SCRIPTS, command_of, definition_json, lines, serving
from harness.proxy import PUBLISH, Reply, keep_but_answer, meanwhile, refuse
from harness.samples import APPEND, KEYED, labelled
from harness.tools import ROOT

ROUNDS = 8
RUNTIMES = ["node", "deno", "bun"]


def upserts(name, number):
    """Each round hits a key of all writers, one that all write in that round, and its own."""
    return [labelled(f"{name} {n}", 0, 10 + n, 100 * number + n) for n in range(ROUNDS)]


def upsert_from(runtime, table, batches):
    settings = json.dumps(table.warehouse.environment)
    output = subprocess.run(
        [*command_of(runtime), SCRIPTS / "upsert.js", str(table), settings],
        env=os.environ | QUIET,
        timeout=PATIENCE_SECONDS,
        input=json.dumps(batches),
        stdout=subprocess.PIPE,
        text=True,
        check=True,
    )
    return json.loads(output.stdout)


def expect_commit_order(readers, table, writers):
    """`writers` write their batches at the same time, and give the snapshot of each."""
    work = [(write, upserts(name, n + 1)) for n, (name, write) in enumerate(writers.items())]
    with ThreadPoolExecutor(len(work)) as pool:
        snapshots = list(pool.map(lambda each: each[0](each[1]), work))
    log = sorted(
        (snapshot, n, batch)
        for n, (_, batches) in enumerate(work)
        for snapshot, batch in zip(snapshots[n], batches, strict=True)
    )
    assert [snapshot for snapshot, *_ in log] == table.append_ids()
    readers.expect(table, {row["id"]: row for *_, batch in log for row in batch}.values())
    readers.expect_sound(table)


def both_hosts(lakelet, table):
    return {
        "node": lambda batches: upsert_from("node", table, batches),
        "command": lambda batches: [lakelet.write(table, rows)["snapshot"] for rows in batches],
    }


def test_the_worker_node_and_the_command_upsert_into_one_table_on_minio(lakelet, readers, s3):
    table = s3.table("t")
    with serving(EDGE / "serve.js", 0, env=s3.environment | {"WAREHOUSE_URL": s3.location}) as edge:
        assert edge.send("PUT", "/test/t", definition_json(KEYED)).status == 201

        def post(batches):
            return [edge.send("POST", "/test/t", lines(rows)).json["snapshot"] for rows in batches]

        expect_commit_order(readers, table, both_hosts(lakelet, table) | {"worker": post})


def test_node_and_the_command_upsert_into_one_folder(lakelet, readers, table):
    lakelet.create(table, KEYED)
    writers = both_hosts(lakelet, table)
    expect_commit_order(readers, table, writers | {f"{n} too": w for n, w in writers.items()})


def test_node_deno_and_bun_share_a_folder_and_end_with_their_tables_open(lakelet, readers, table):
    lakelet.create(table, KEYED)
    writers = {name: partial(upsert_from, name, table) for name in RUNTIMES}
    expect_commit_order(readers, table, writers)


@pytest.mark.xdist_group("chromium")
def test_a_visitor_uses_the_browser_example():
    example = ["node", SCRIPTS / "browser/example.js", tools.chromium()]
    done = subprocess.run(example, capture_output=True, text=True, timeout=PATIENCE_SECONDS)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_the_node_example_runs(readers, table, runtime):
    example = [*command_of(runtime), ROOT / "examples/node/orders.js", str(table)]
    subprocess.run(example, env=os.environ | QUIET, timeout=PATIENCE_SECONDS, check=True)
    rows = [{"id": 1, "status": "paid", "total": "19.99"}]
    readers.expect(table, [*rows, {"id": 3, "status": "new", "total": "120.50"}])


@pytest.fixture(params=["node", "workerd"])
def routed(request, lakelet, s3, proxy):
    """An empty append table, which the host reaches through the proxy."""
    lakelet.create(s3.table("t"), APPEND)
    return JavaScriptSubject(
        request.getfixturevalue(request.param), "s3", proxy.route(s3.table("t"))
    )


def answer(status, code):
    body = f"<Error><Code>{code}</Code></Error>".encode()
    return lambda _: Reply(status, [("Content-Length", str(len(body)))], body)


def test_a_commit_lands_once_whatever_s3_answers(readers, s3, proxy, routed):
    faults = [keep_but_answer(status) for status in (500, 503, None)]
    faults += [refuse(409), refuse(503), answer(429, "TooManyRequests")]
    for number, fault in enumerate(faults, 1):
        rules = [proxy.on(each, fault) for each in (PUBLISH, r"PUT .*\.parquet$")]
        report = routed.write(labelled("a", number))
        assert (report["snapshot"], [rule.hits for rule in rules]) == (number, [1, 1])
    readers.expect(s3.table("t"), labelled("a", *range(1, 7)), by=["java"])
    readers.expect_sound(s3.table("t"))


def test_a_rival_takes_the_snapshot_first(lakelet, readers, s3, proxy, routed):
    proxy.on(PUBLISH, meanwhile(lambda: lakelet.write(s3.table("t"), labelled("rival", 1))))
    assert routed.write(labelled("a", 2))["snapshot"] == 2
    readers.expect(s3.table("t"), labelled("rival", 1) + labelled("a", 2), by=["java"])


@pytest.mark.parametrize(
    ("statuses", "kind", "files"), [([403], "storage", 0), ([500, 403], "unknown-outcome", 1)]
)
def test_a_refusal_is_certain_only_without_an_earlier_doubt(
    s3, proxy, routed, statuses, kind, files
):
    for status in statuses:
        proxy.on(PUBLISH, refuse(status))
    with pytest.raises(HostError) as caught:
        routed.write(labelled("a"))
    assert (caught.value.kind, len(s3.table("t").data_files())) == (kind, files)


def test_a_missing_bucket_is_no_missing_table(proxy, routed):
    proxy.on("GET ", answer(404, "NoSuchBucket"), times=None)
    with pytest.raises(HostError, match="NoSuchBucket") as caught:
        routed.rows()
    assert caught.value.kind == "storage"


def test_a_store_that_ignores_conditions_is_refused(s3, proxy, routed):
    proxy.on(r"PUT .*/\.probe\.", lambda _: Reply(200, [("Content-Length", "0")], b""), times=None)
    with pytest.raises(HostError, match="ignores conditional puts"):
        routed.write(labelled("a"))
    assert list(s3.table("t").objects()) == ["schema/schema-0"]
