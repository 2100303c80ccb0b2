"""What is particular to the worker: R2, shared commits, an isolate's limits and the schedule."""

import http.client
import itertools
import json
import random
import re
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace

import pytest

from harness import services
from harness.javascript import EDGE, SCRIPTS, TOKEN, lines, save_dump, serving
from harness.jobs import Job
from harness.readers import assert_same_rows
from harness.samples import APPEND, KEYED, labelled

PUBLISH = r"^put .*/snapshot-\d+$"
HINT = "put {}/snapshot/LATEST"
MASKED = KEYED.with_options({"bucket": 1, "deletion-vectors.enabled": "true"})
SLOW_COMMITS = {"pattern": PUBLISH, "effect": "delay", "millis": 300}


@pytest.fixture(scope="module")
def worker():
    with serving(SCRIPTS / "run-worker.js", SCRIPTS / "watched-worker.js") as service:
        yield service


class Endpoint(services.Endpoint):
    """A new table of the worker, whose storage calls can be watched and failed."""

    def faults(self, *faults):
        self.service.send("POST", "/-/faults", list(faults))

    def calls(self, ending):
        calls = self.service.send("POST", "/-/calls").json
        return [call for call in calls if call["request"] == ending.format(f"test.db/{self.name}")]

    def wait_for_calls(self, ending, count):
        deadline = time.monotonic() + 60
        while len(calls := self.calls(ending)) < count:
            assert time.monotonic() < deadline, f"{len(calls)} of {count} calls came: {ending}"
            time.sleep(0.01)
        return calls


@pytest.fixture
def edge(worker):
    worker.send("POST", "/-/faults", [])
    return Endpoint(worker)


def test_200_concurrent_posts_land_once_each(readers, disk, tmp_path):
    requests = [(labelled(f"post {n}", n, -n), f"key {n}") for n in range(1, 201)]
    rows = [row for batch, _ in requests for row in batch]
    with serving(EDGE / "serve.js", 0, tmp_path / "r2") as service:
        edge = Endpoint(service)
        receipts = [each.json for each in edge.post_together(requests)]
        assert {(each["rows"], each["duplicate"]) for each in receipts} == {(2, False)}
        assert len({each["snapshot"] for each in receipts}) < 100
    # What was answered is durable, and another isolate knows the keys.
    with serving(EDGE / "serve.js", 0, tmp_path / "r2") as edge.service:
        repeats = [each.json for each in edge.post_together(requests)]
        assert repeats == [each | {"duplicate": True} for each in receipts]
        edge.expect(rows)
    with serving(SCRIPTS / "run-worker.js", SCRIPTS / "workerd-driver.js", tmp_path / "r2") as tool:
        store = {"kind": "r2", "location": f"test.db/{edge.name}"}
        objects = tool.send("POST", "/", {"action": "dump", "store": store}).json["result"]
    copy = save_dump(objects, disk.table(edge.name))
    readers.expect(copy, rows)
    readers.expect_sound(copy)


def test_bad_repeated_and_new_requests_that_arrive_together_get_their_own_answers(edge):
    first = edge.post(labelled("known", 0), "known").json
    edge.faults(SLOW_COMMITS)
    requests = [
        request
        for n in range(1, 16)
        for request in [
            (labelled("no key", n), None),
            (labelled("twice", n), f"twice {n}"),
            (labelled("twice", n), f"twice {n}"),
            (labelled("known", 0), "known"),
            ([{"id": n}, {"id": "bad"}], f"bad {n}"),
        ]
    ]
    answers = edge.post_together(requests)
    for plain, one, other, known, bad in zip(*(answers[n::5] for n in range(5)), strict=True):
        assert not plain.json["duplicate"]
        assert one.json == other.json | {"duplicate": not other.json["duplicate"]}
        assert known.json == first | {"duplicate": True}
        error = bad.json["error"]
        assert (bad.status, error["row"], error["column"]) == (400, 2, "id")
    assert not edge.post(labelled("mended", 0), "bad 1").json["duplicate"]
    written = labelled("no key", *range(1, 16)) + labelled("twice", *range(1, 16))
    edge.expect(written + labelled("known", 0) + labelled("mended", 0))


def test_tables_that_are_written_and_read_at_once_stay_apart(edge):
    tables = [edge, *(Endpoint(edge.service, KEYED) for _ in range(5))]

    def use(table):
        table.post_together([(labelled(table.name, n),) for n in range(10)])
        table.expect(labelled(table.name, *range(10)))

    with ThreadPoolExecutor(len(tables)) as pool:
        list(pool.map(use, tables))


def test_large_requests_take_turns_and_are_read_back_whole(edge):
    batches = [labelled(f"{n} " * 500, *range(9000)) for n in range(3)]
    assert [each.status for each in edge.post_together([(rows,) for rows in batches])] == [200] * 3
    edge.expect([row for rows in batches for row in rows])


@pytest.mark.parametrize("effect", ["deny", "end"])
def test_a_scan_that_is_cut_short_fails_in_the_client(edge, effect):
    noise = random.Random(1)
    for _ in range(3):
        edge.post([{"id": n, "v": noise.randbytes(200).hex()} for n in range(10_000)])
    edge.faults()
    whole = edge.service.send("GET", edge.path)
    assert int(whole.headers["Content-Length"]) == len(whole.body)
    assert len(whole.body.splitlines()) == 30_000
    # The posts' hints may go out among these calls.
    calls = [call["request"] for call in edge.service.send("POST", "/-/calls").json]
    reads = [call for call in calls if re.match(rf"get .*{edge.name}.*\.parquet$", call)]
    earlier = {"pattern": reads[-1], "effect": "delay", "times": reads.count(reads[-1]) - 1}
    edge.faults(earlier | {"millis": 0}, {"pattern": reads[-1], "effect": effect})
    with pytest.raises(http.client.IncompleteRead) as cut:
        edge.service.send("GET", edge.path)
    *rows, last = cut.value.partial.splitlines()
    assert 0 < len(rows) < 30_000
    assert last.startswith(b"ERROR: the scan ended early: cannot read") == (effect == "deny")
    edge.faults({"pattern": reads[-1], "effect": "deny"})
    assert edge.service.send("GET", edge.path).status == 503


def test_a_long_scan_is_of_one_snapshot_while_rows_arrive(edge):
    edge.post(rows := labelled("x" * 1000, *range(3000)))
    edge.faults({"pattern": r"^get .*\.parquet$", "effect": "delay", "millis": 3000, "times": 1})
    with ThreadPoolExecutor() as pool:
        scan = pool.submit(edge.service.send, "GET", edge.path)
        while not any(
            call["request"].endswith(".parquet")
            for call in edge.service.send("POST", "/-/calls").json
        ):
            assert not scan.done()
        edge.post(labelled("later", -1))
        assert_same_rows(map(json.loads, scan.result().body.splitlines()), rows)


def test_a_request_that_lacks_a_column_is_refused_alone_and_told_the_way_on(edge):
    keyed = Endpoint(edge.service, KEYED)
    keyed.post(labelled("a", 0))
    keyed.faults(SLOW_COMMITS)
    answers = keyed.post_together(
        [(rows,) for n in range(1, 6) for rows in (labelled("a", n), [{"id": 0}])]
    )
    assert [each.status for each in answers] == [200, 400] * 5
    assert answers[1].json["error"]["column"] == "v"
    assert "?missing-columns=null" in answers[1].json["error"]["message"]
    keyed.expect(labelled("a", *range(6)))
    assert edge.service.send("POST", f"{keyed.path}?missing-columns=null", {"id": 0}).status == 200
    keyed.expect(labelled(None, 0) + labelled("a", *range(1, 6)))


def test_a_new_tables_warnings_are_in_the_answer(edge):
    definition = {"schema": "id INT", "options": {"favourite-colour": "red"}}
    (warning,) = edge.service.send("PUT", f"{edge.path}-2", definition).json["warnings"]
    assert "favourite-colour" in warning


def test_a_commit_outlives_a_client_that_hangs_up(edge):
    edge.faults(SLOW_COMMITS)
    with closing(http.client.HTTPConnection(edge.service.address)) as client:
        headers = {"Authorization": f"Bearer {TOKEN}", "Idempotency-Key": "key"}
        client.request("POST", edge.path, lines(labelled("a")), headers)
        edge.wait_for_calls("put {}/snapshot/snapshot-1", 1)
    assert edge.post(labelled("a"), "key").json["duplicate"]
    edge.expect(labelled("a"))


def test_closed_instances_are_freed(edge):
    for _ in range(150):
        edge.expect([])
    assert len(edge.service.send("POST", "/-/memories").json) < 120


@pytest.mark.parametrize("effect", ["throttle", "fail", "keep-but-fail"])
def test_r2s_passing_failures_are_ridden_out(edge, effect):
    patterns = [PUBLISH, r"^put .*\.parquet$", f"^put .*{edge.name}.*/LATEST$"]
    edge.faults(*({"pattern": each, "effect": effect, "times": 1} for each in patterns))
    assert edge.post(labelled("a"), "key").json["snapshot"] == 1
    edge.expect(labelled("a"))
    assert len(edge.wait_for_calls(HINT, 2)) == 2


def test_hints_are_written_at_most_once_a_second(edge):
    for n in range(6):
        edge.post(labelled("a", n))
    times = [call["time"] for call in edge.wait_for_calls(HINT, 2)]
    # A busy machine may hold a call up, which shortens the gap after it.
    assert min(later - earlier for earlier, later in itertools.pairwise(times)) >= 700


def test_an_unknown_outcome_is_settled_by_repeating_the_key(edge):
    kept = {"pattern": PUBLISH, "effect": "keep-but-fail", "times": 1}
    edge.post(labelled("first", 1))
    blind = {"pattern": PUBLISH, "effect": "deny"}
    edge.faults(kept, blind, {"pattern": "^get .*/snapshot-2$", "effect": "deny", "after": PUBLISH})
    response = edge.post(labelled("a", 2), "key")
    assert (response.status, response.json["error"]["kind"]) == (504, "unknown-outcome")
    assert "same Idempotency-Key" in response.json["error"]["message"]
    edge.faults()
    repeat = {"snapshot": 2, "rows": 1, "duplicate": True, "visible": True}
    assert edge.post(labelled("a", 2), "key").json == repeat
    edge.expect(labelled("first", 1) + labelled("a", 2))


def test_a_trap_fails_only_the_request_that_caused_it(edge):
    wide = Endpoint(edge.service, replace(APPEND, schema="id INT, v CHAR(1000000)"))
    wide.faults(SLOW_COMMITS)
    # Padded, these rows are far more than the component may hold.
    greedy = labelled("x", *range(200))
    answers = wide.post_together([([{"id": 1}],), (greedy,), ([{"id": 2}],), ([{"id": 3}],)])
    assert [each.status for each in answers] == [200, 500, 200, 200]
    assert "memoryLimit" in answers[1].json["error"]["message"]
    assert wide.post([{"id": 4}]).status == 200
    wide.expect(labelled(None, 1, 2, 3, 4))


def test_a_request_that_the_runtime_ends_does_not_block_the_table(edge):
    edge.post(labelled("a", 1))
    time.sleep(1.3)
    edge.faults({"pattern": PUBLISH, "effect": "end", "times": 1})
    ended = edge.service.send(
        "POST", edge.path, lines(labelled("a", 2)), {"Idempotency-Key": "key"}
    )
    assert ended.status == 500
    assert not edge.post(labelled("a", 2), "key").json["duplicate"]
    edge.expect(labelled("a", 1, 2))


@pytest.fixture
def on_minio(s3):
    settings = s3.environment | {"WAREHOUSE_URL": s3.location}
    with serving(SCRIPTS / "run-worker.js", SCRIPTS / "watched-worker.js", env=settings) as service:
        yield service


def test_java_sees_a_table_with_deletion_vectors_once_the_post_returns(readers, s3, on_minio):
    edge, expected = Endpoint(on_minio, MASKED), {}
    for rows in labelled("old", *range(500)), labelled("new", 1, 500):
        assert edge.post(rows).json["visible"]
        expected |= {row["id"]: row for row in rows}
        readers.expect(s3.table(edge.name), expected.values(), by=["java"])
    assert s3.table(edge.name).objects("index")


def test_a_compaction_past_the_requests_bound_is_left_for_the_schedule(readers, s3, on_minio):
    edge, noise = (
        Endpoint(on_minio, MASKED.with_options({"file.compression": "none"})),
        random.Random(1),
    )
    rows = [{"id": n, "v": noise.randbytes(500).hex()} for n in range(10_000)]
    assert not edge.post(rows).json["visible"]
    assert on_minio.send("POST", "/-/scheduled").status == 200
    readers.expect(s3.table(edge.name), rows, by=["java"])


def test_the_schedule_leaves_fewer_files(lakelet, readers, s3, on_minio):
    for definition in APPEND, KEYED.with_options({"bucket": 1, "write-only": "true"}):
        edge = Endpoint(on_minio, definition)
        table = s3.table(edge.name)
        for n in range(6):
            edge.post(labelled("a", n))
        assert table.commit_kinds() == ["APPEND"] * 6
        assert on_minio.send("POST", "/-/scheduled").status == 200
        assert len(json.loads(lakelet.run("files", table, "--json").data)["files"]) == 1
        readers.expect(table, labelled("a", *range(6)), by=["java"])


def test_the_schedule_leaves_a_table_to_its_streaming_job(lakelet, java, disk, s3, on_minio):
    source, table = disk.table("streamed"), s3.table("streamed")
    lakelet.create(source, KEYED.with_options({"bucket": 1}))
    with Job(java, source, hints={"write-only": "true"}) as job:
        for n in range(6):
            job.write(labelled("a", n))
    for path in source.objects():
        table.write(path, source.read(path))
    assert on_minio.send("POST", "/-/scheduled").status == 200
    assert table.commit_kinds() == ["APPEND"] * 6
    lakelet.run("alter", table, "set", "lakelet.stopped-writers=6")
    assert on_minio.send("POST", "/-/scheduled").status == 200
    assert table.commit_kinds()[6:] == ["COMPACT"]


def test_the_schedule_cleans_every_table_on_minio(lakelet, readers, s3, on_minio):
    tables = [s3.table("a"), s3.table("b", "other")]
    for table in tables:
        lakelet.create(table, APPEND)
        lakelet.write(table, labelled("kept"))
        lakelet.prepare(table, labelled("abandoned"), "--ttl=1s")
    s3.table("no-table").write("notes.txt", b"")
    time.sleep(1)
    assert on_minio.send("POST", "/-/scheduled").status == 200
    for table in tables:
        assert len(table.data_files()) == 1
        readers.expect(table, labelled("kept"), by=["java"])


def test_the_schedule_finds_the_tables_on_r2():
    with serving(SCRIPTS / "run-worker.js", SCRIPTS / "watched-worker.js") as service:
        tables = [Endpoint(service), Endpoint(service)]
        tables[0].faults()
        assert service.send("POST", "/-/scheduled").status == 200
        assert [bool(table.calls("list {}/")) for table in tables] == [True, True]


def test_settings_in_code_take_the_place_of_variables():
    with serving(SCRIPTS / "run-worker.js", SCRIPTS / "configured-worker.js") as service:
        headers = {"Authorization": f"Bearer {TOKEN}-logs", "Origin": "https://shop.example"}
        made = service.send("PUT", "/logs/t", {"schema": "id INT"}, headers)
        assert (made.status, made.headers["Access-Control-Allow-Origin"]) == (
            201,
            headers["Origin"],
        )
        assert service.send("PUT", "/shop/t", {"schema": "id INT"}, headers).status == 403
        assert service.send("GET", "/logs/t").status == 401


def test_size_calls_and_memory_are_within_their_targets():
    report = json.loads(subprocess.check_output(["node", SCRIPTS / "measure.js", "40"]))
    assert report["size"]["bytes"] <= 64 << 20
    for kind in "append", "keyed":
        calls = report["calls"][kind]
        assert calls["open"]["sequential"] <= 5
        assert calls["cold"]["sequential"] <= 8
        assert 0 < report["memory"][kind]["component_bytes"] <= 48 << 20
