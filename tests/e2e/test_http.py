"""The HTTP service on a store that fails, beside other programs, and on large tables."""

import http.client
import json
import random
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pyarrow.json
import pytest

from harness import tools
from harness.hosts import JavaScriptSubject
from harness.minio import KMS_KEY
from harness.proxy import PUBLISH, Reply, keep_but_answer, meanwhile, refuse
from harness.rounds import calls_of
from harness.samples import APPEND, KEYED, labelled
from harness.servers import eventually
from harness.services import COMPONENT, FRONTS, Endpoint, running
from harness.shipper import shipping
from harness.tables import Definition

every_front = pytest.mark.parametrize("front", FRONTS)


@pytest.fixture
def routed(s3, proxy):
    """The component, which reaches MinIO through the proxy."""
    with running("wasmtime", proxy.route(s3.table("t")).warehouse) as service:
        yield service


def test_the_components_import_only_wasi():
    script = tools.ROOT / "tests/js/imports.js"
    for component, export in (
        (COMPONENT, "wasi:http/incoming-handler"),
        (
            COMPONENT.with_name("lakelet-s3.wasm"),
            "lakelet:paimon/s3",
        ),
    ):
        world = json.loads(subprocess.check_output(["node", script, component]))
        assert {name.partition(":")[0] for name in world["imports"]} == {"wasi"}
        assert export in str(world["exports"])
    assert (tools.ROOT / "target/lakelet.wasm").read_bytes() in COMPONENT.read_bytes()


@pytest.mark.xdist_group("chromium")
def test_four_runtimes_upsert_into_one_table_at_once(lakelet, readers, s3, chromium):
    with running("wasmtime", s3) as component, running("workerd", s3) as worker:
        endpoint = Endpoint(component, KEYED)
        table = s3.table(endpoint.name)
        writers = [
            lambda rows: endpoint.post(rows).json,
            lambda rows: worker.send("POST", endpoint.path, rows).json,
            JavaScriptSubject(chromium, "s3", table).write,
            lambda rows: lakelet.write(table, rows),
        ]

        def upsert(number):
            """Each round hits a key of all writers, one of all in that round, and its own."""
            batches = [
                labelled(f"{number} {n}", 0, 1 + n, 100 * (number + 1) + n) for n in range(20)
            ]
            return [(writers[number](rows)["snapshot"], number, rows) for rows in batches]

        with ThreadPoolExecutor(len(writers)) as pool:
            log = sorted(each for commits in pool.map(upsert, range(4)) for each in commits)
        assert sorted({snapshot for snapshot, *_ in log}) == table.append_ids()
        assert [number for _, number, _ in log] != sorted(number for _, number, _ in log)
    # The two services may share a commit, and in that either may come last.
    stored = lakelet.rows(table)
    versions = [(snapshot, row in stored, row) for snapshot, _, rows in log for row in rows]
    versions.sort(key=lambda version: version[:2])
    readers.expect(table, {row["id"]: row for *_, row in versions}.values())
    readers.expect_sound(table)


@every_front
def test_a_log_shipper_delivers_a_million_lines(java, s3, proxy, tmp_path, front):
    count, file = 1_000_000, tmp_path / "app.log"
    file.write_text("".join(f'{n} GET "/é/{n % 97}"\n' for n in range(count)))
    # The shipper must send these batches again.
    outage = proxy.on(r"PUT .*/snapshot-7$", refuse(403), times=2)
    with running(front, proxy.route(s3.table("t")).warehouse) as service:
        endpoint = Endpoint(service, Definition("at TIMESTAMP(0), host STRING, message STRING"))

        def check_arrived():
            if shipper.poll() is not None:
                pytest.fail("the shipper has ended")
            snapshot = endpoint.send("GET", "/description").json["snapshot"]
            assert snapshot
            assert snapshot["total_rows"] >= count

        with shipping(tmp_path, file, f"http://{service.address}{endpoint.path}") as shipper:
            eventually(check_arrived, 300)
    assert outage.hits == 2
    found = pyarrow.json.read_json(java.export(s3.table(endpoint.name)))["message"].to_pylist()
    assert sorted(found) == sorted(file.read_text().splitlines())


@every_front
@pytest.mark.parametrize("definition", [APPEND, KEYED], ids=["append", "keyed"])
def test_a_cold_commit_waits_for_at_most_eight_storage_calls(lakelet, s3, proxy, front, definition):
    with running(front, s3) as service:
        endpoint = Endpoint(service, definition)
        for n in range(30):
            endpoint.post(labelled("a", n), f"key {n}")
        table = s3.table(endpoint.name)

        def check_hint():
            assert int(table.read("snapshot/LATEST")) == max(table.snapshot_ids())

        eventually(check_hint)
    # So that no compaction is due.
    lakelet.compact(table)
    with running(front, proxy.route(s3.table("t")).warehouse) as endpoint.service:
        calls = calls_of(proxy, lambda: endpoint.post(labelled("b"), "key"))
    assert max(depth for depth, _ in calls) <= 8, "\n".join(map(str, calls))


@every_front
def test_upkeep_finishes_a_large_bucket_with_javas_row_groups(lakelet, java, disk, s3, front):
    source, table, noise = disk.table("large"), s3.table("large"), random.Random(1)
    lakelet.create(source, KEYED.with_options({"bucket": 1, "write-only": "true"}))
    expected = {}
    for start in 0, 1:
        rows = [
            {"id": n, "v": noise.randbytes(1500).hex()} for n in range(start, 100_000, 2 + start)
        ]
        java.write(source, rows)
        expected |= {row["id"]: row["v"] for row in rows}
    assert max(source.objects().values()) > 70 << 20
    for path in source.objects():
        table.write(path, source.read(path))
    lakelet.run("alter", table, "set", "compaction.total-size-threshold=1gb")
    steps = 0
    while steps < 20:
        steps += 1
        # Nothing but the table carries over from one step to the next.
        with running(front, s3) as service:
            report = service.send("POST", "/test/large/upkeep").json
        assert "error" not in report, report
        if report["finished"]:
            break
    files = lakelet.json("files", table)["files"]
    assert (1 < steps < 20, {file["level"] for file in files}) == (True, {5})
    assert {row["id"]: row["v"] for row in java.rows(table)} == expected


def test_a_commit_lands_once_whatever_s3_answers(readers, s3, proxy, routed):
    endpoint = Endpoint(routed)
    faults = [keep_but_answer(status) for status in (500, 503, None)]
    faults += [refuse(409), refuse(503), refuse(429)]
    for number, fault in enumerate(faults, 1):
        rules = [proxy.on(each, fault) for each in (PUBLISH, r"PUT .*\.parquet$")]
        answer = endpoint.post(labelled("a", number)).json
        assert (answer["snapshot"], [rule.hits for rule in rules]) == (number, [1, 1])
    readers.expect(s3.table(endpoint.name), labelled("a", *range(1, 7)), by=["java"])
    readers.expect_sound(s3.table(endpoint.name))


def test_a_rival_takes_the_snapshot_first(lakelet, s3, proxy, routed):
    endpoint = Endpoint(routed)
    proxy.on(
        PUBLISH, meanwhile(lambda: lakelet.write(s3.table(endpoint.name), labelled("rival", 1)))
    )
    assert endpoint.post(labelled("a", 2)).json["snapshot"] == 2
    endpoint.expect(labelled("rival", 1) + labelled("a", 2))


@pytest.mark.parametrize(("statuses", "status", "files"), [([403], 503, 0), ([500, 403], 504, 1)])
def test_a_refusal_is_certain_only_without_an_earlier_doubt(
    s3, proxy, routed, statuses, status, files
):
    endpoint = Endpoint(routed)
    for each in statuses:
        proxy.on(PUBLISH, refuse(each))
    answer = endpoint.post(labelled("a"))
    assert (answer.status, len(s3.table(endpoint.name).data_files())) == (status, files)
    assert s3.environment["AWS_ACCESS_KEY_ID"].encode() not in answer.body


def test_a_missing_bucket_and_a_cut_answer_are_no_missing_rows(proxy, routed):
    endpoint = Endpoint(routed)
    endpoint.post(labelled("a"))
    cut = proxy.on(
        r"GET .*\.parquet$",
        lambda forward: Reply(200, [*forward().headers, ("Connection", "close")], b"PAR1"),
    )
    endpoint.expect(labelled("a"))
    assert cut.hits == 1
    proxy.on("GET ", lambda _: Reply.error(404, "NoSuchBucket"), times=None)
    assert endpoint.send("GET", "").status == 503


def test_a_store_that_ignores_conditions_is_refused(s3, proxy, routed):
    endpoint = Endpoint(routed)
    proxy.on(r"PUT .*/\.probe\.", lambda _: Reply(200, [("Content-Length", "0")], b""), times=None)
    assert "ignores conditional puts" in endpoint.post(labelled("a")).json["error"]["message"]
    assert list(s3.table(endpoint.name).objects()) == ["schema/schema-0"]


def test_a_read_that_fails_half_way_fails_in_the_client(proxy, routed):
    endpoint, noise = Endpoint(routed), random.Random(1)
    for _ in range(3):
        endpoint.post([{"id": n, "v": noise.randbytes(200).hex()} for n in range(10_000)])
    proxy.requests.clear()
    assert len(endpoint.rows()) == 30_000
    reads = proxy.seen(r"GET .*\.parquet$")
    proxy.on(reads[-1], meanwhile(time.time), times=reads.count(reads[-1]) - 1)
    proxy.on(reads[-1], refuse(403))
    with pytest.raises((http.client.IncompleteRead, ConnectionError)):
        endpoint.rows()


def test_odd_partitions_large_files_and_temporary_keys_with_encryption(readers, minio, s3, proxy):
    encryption = {"AWS_SERVER_SIDE_ENCRYPTION": "aws:kms", "AWS_SSE_KMS_KEY_ID": KMS_KEY}
    names, noise = ["a b+c", "%2F", "é?#&<", "'(x)*!'"], random.Random(1)
    rows = [{"p": name, "v": "x"} for name in names]
    rows += [{"p": "large", "v": noise.randbytes(500).hex()} for _ in range(13_000)]
    definition = Definition(
        "p STRING, v STRING", partition_by="p", options={"file.compression": "none"}
    )
    methods = []
    proxy.dialect = lambda method, headers, forward: (
        methods.append((method, headers.get("x-amz-server-side-encryption"))) or forward()
    )
    lost = proxy.on(r"POST .*uploadId", keep_but_answer(500))
    routed = proxy.route(s3.table("t")).warehouse
    with running("wasmtime", routed, **encryption, **minio.temporary_credentials()) as service:
        endpoint = Endpoint(service, definition)
        assert endpoint.post(rows).status == 200
        assert endpoint.send("POST", "/upkeep").json["cleaned_files"] == 0
        endpoint.expect(rows)
    assert (lost.hits, ("POST", "aws:kms") in methods) == (1, True)
    assert methods.count(("PUT", None)) == len(proxy.seen("PUT .*partNumber"))
    readers.expect(s3.table(endpoint.name), rows, by=["java"])
