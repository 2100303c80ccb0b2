"""Kafka as the source of `sync`, with a real broker and real Debezium."""

import json
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from confluent_kafka import TopicPartition

from harness.kafka import Debezium
from harness.readers import assert_same_rows
from harness.servers import LOOPBACK, PASSWORD
from harness.sources import USER
from harness.syncs import Sync, Workload, kill_at_random

pytestmark = pytest.mark.xdist_group("kafka")


@pytest.fixture
def mirror(lakelet, java, kafka, disk):
    return lambda topics: Sync(lakelet, java, kafka.url(topics), disk)


def plain(*numbers):
    return [(str(number).encode(), json.dumps({"id": number}).encode()) for number in numbers]


def maxwell(table, kind, **data):
    about = {"database": "shop", "table": table, "ts": 1, "primary_key_columns": ["id"]}
    return table.encode(), json.dumps(about | {"type": kind, "data": data}).encode()


def holds(sync, name, numbers):
    return lambda: assert_same_rows(sync.rows(name), [{"id": number} for number in numbers])


@pytest.mark.parametrize(
    ("source", "form"), [("postgres", "with-schema"), ("mysql", "avro")], indirect=["source"]
)
def test_a_random_workload_ends_exact_through_kills_and_restarts(
    lakelet, mirror, kafka, registry, source, form
):
    workload, topics, ended = Workload(source, seed=5, is_gentle=True), set(), threading.Event()
    sync = mirror(f"{source.name}.*")
    sync.environment["LAKELET_SCHEMA_REGISTRY"] = registry.url

    def forward(debezium):
        for event in debezium.events():
            if event.topic not in topics:
                topics.add(kafka.new_topic(name=event.topic))
            key, value = event.message(form, registry)
            producer.produce(event.topic, value, key, headers=dict.fromkeys(event.headers))

    def keep_forwarding(debezium):
        while not ended.wait(0.1):
            forward(debezium)

    producer = kafka.producer()
    with closing(Debezium(source, lakelet.folder)) as debezium, ThreadPoolExecutor() as pool:
        forwarder = pool.submit(keep_forwarding, debezium)
        try:
            with workload.running():
                kill_at_random(sync, 2, kafka.restart)
        finally:
            ended.set()
            forwarder.result()
        # A change of the schema shows only in a table's next event.
        source.run(*(f"INSERT INTO {name} (id) VALUES (99)" for name in workload.tables()))
        forward(debezium)
    assert producer.flush(120) == 0
    assert workload.steps > 200
    sync.once()
    for name in workload.tables():
        assert_same_rows(sync.rows(name), source.rows(name), name)


def test_no_commit_falls_within_a_change_of_key(lakelet, mirror, kafka, source):
    body = "(SELECT string_agg(md5(n::text), '') FROM generate_series(1, 500) n)"
    source.run(
        "CREATE TABLE t (id INT PRIMARY KEY, body TEXT)", f"INSERT INTO t VALUES (1, {body})"
    )
    with closing(Debezium(source, lakelet.folder)) as debezium:
        source.run("UPDATE t SET id = 2")
        events = debezium.events()
    topic, producer = kafka.new_topic(), kafka.producer()
    sync = mirror(topic)
    for event in events:
        key, value = event.message("with-schema")
        producer.produce(topic, value, key, headers=dict.fromkeys(event.headers))
        producer.flush()
        sync.once()
    assert sync.rows("t") == source.rows("t")


def test_plain_rows_are_appended_once_through_kills(mirror, kafka):
    topic = kafka.new_topic(partitions=3)
    sync = mirror(topic)
    for start in range(0, 4000, 1000):
        kafka.send(topic, plain(*range(start, start + 1000)), compression_type="zstd")
        with sync.running("--commit-size=10kb") as running:
            running.until_it_says("Reading the records")
    sync.once()
    holds(sync, topic, range(4000))()
    snapshots = sync.table(topic).snapshot_ids()
    sync.once()
    assert sync.table(topic).snapshot_ids() == snapshots


def test_a_plain_rows_tombstone_deletes_it_and_a_new_field_is_added(mirror, kafka):
    topic = kafka.new_topic()
    kafka.send(topic, plain(1, 2))
    sync = mirror(topic)
    sync.once("--primary-key=id")
    kafka.send(topic, [(b"1", None), (None, b'{"id": 3,\n "v": "new"}')])
    sync.once()
    assert_same_rows(sync.rows(topic), [{"id": 2, "v": None}, {"id": 3, "v": "new"}])


def test_a_tombstone_shapes_no_column_and_is_never_lost(mirror, kafka):
    topic, keyless = kafka.new_topic(), kafka.new_topic()
    odd_keys = [(b"Struct{id=2}", None), ((2).to_bytes(4), None)]
    kafka.send(topic, [*plain(1, 2), (b"1", None), *odd_keys])
    sync = mirror(topic)
    assert sync.once("--primary-key=id", "--rejects=test.rejects")["rejected"] == 2
    holds(sync, topic, [2])()
    kafka.send(keyless, plain(1))
    mirror(keyless).once()
    kafka.send(keyless, [(b"1", None)])
    assert "tombstone" in mirror(keyless).run("--once", status=1).stderr
    assert "drop the table" in mirror(keyless).run("--once", "--primary-key=id", status=1).stderr


def test_the_rows_of_kafka_connect_keep_their_types_deletes_and_unsent_values(mirror, kafka):
    fields = [{"field": "id", "type": "int32"}, {"field": "v", "type": "string"}]
    fields += [{"field": "day", "type": "int32", "name": "org.apache.kafka.connect.data.Date"}]

    def typed(**row):
        return json.dumps({"schema": {"type": "struct", "fields": fields}, "payload": row}).encode()

    topic, flattened = kafka.new_topic(), kafka.new_topic()
    rows = [typed(id=1, v="a", day=0), typed(id=2, v="b", day=0)]
    rows += [typed(id=1, v="__debezium_unavailable_value", day=1)]
    kafka.send(topic, [*((None, row) for row in rows), (typed(id=2), None)])
    marks = [(1, "false"), (2, "false"), (1, "true")]
    kafka.send(
        flattened, [(None, json.dumps({"id": n, "__deleted": it}).encode()) for n, it in marks]
    )
    sync = mirror(f"{topic},{flattened}")
    sync.once("--primary-key=id", "--infer-types")
    assert sync.rows(topic) == [{"id": 1, "v": "a", "day": "1970-01-02"}]
    assert [row["id"] for row in sync.rows(flattened)] == [2]


def test_a_corrected_format_reads_from_the_start_and_two_sources_share_no_table(mirror, kafka):
    def insert(database, number):
        source = {"db": database, "schema": "public", "table": "t"}
        event = {"op": "c", "after": {"id": number}, "source": source}
        return None, json.dumps(event).encode()

    topic = kafka.new_topic()
    sync = mirror(topic)
    kafka.send(topic, [insert("one", 1)])
    sync.once("--format=json")
    assert "--infer-types" in sync.run("--once", "--rejects=test.rejects", status=1).stderr
    sync.once("--infer-types")
    holds(sync, "t", [1])()
    kafka.send(topic, [insert("other", 2)])
    assert "mirrors one.public.t" in sync.run("--once", status=1).stderr


def test_tables_share_a_topic_and_new_topics_are_found(mirror, kafka):
    prefix = uuid.uuid4().hex
    first, sync = kafka.new_topic(2, f"{prefix}.1"), mirror(f"{prefix}.*")
    kafka.send(first, [maxwell(name, "insert", id=number) for name in "abc" for number in (1, 2)])
    with sync.running("--exclude=c") as running:
        running.until(holds(sync, "b", [1, 2]))
        kafka.send(first, [maxwell("a", "delete", id=1)])
        kafka.send(kafka.new_topic(name=f"{prefix}.2"), [maxwell("d", "insert", id=4)])
        running.until(holds(sync, "d", [4]))
        running.until(holds(sync, "a", [2]))
    assert not sync.table("c").objects()
    sync.once()
    holds(sync, "c", [1, 2])()
    holds(sync, "a", [2])()


def test_a_bad_record_stops_it_or_goes_to_the_rejects(mirror, kafka):
    topic = kafka.new_topic()
    sync, bad = mirror(topic), [(b"k", b"\xff{"), (None, b'{"id": [1]}')]
    kafka.send(topic, plain(1))
    sync.once()
    kafka.send(topic, [*plain(2), *bad, *plain(3)])
    assert f"topic {topic}, partition 0, offset 2" in sync.run("--once", status=1).stderr
    holds(sync, topic, [1])()
    assert sync.once("--rejects=test.rejects")["rejected"] == 2
    holds(sync, topic, [1, 2, 3])()
    kept = {row["offset"]: row["value"] for row in sync.rows("rejects")}
    assert kept == {2: bad[0][1].hex(), 3: bad[1][1].hex()}


def test_an_aborted_transaction_leaves_no_row(mirror, kafka):
    topic, producer = kafka.new_topic(), kafka.producer(transactional_id=uuid.uuid4().hex)
    producer.init_transactions(120)
    for number, end in enumerate([producer.commit_transaction, producer.abort_transaction] * 2):
        producer.begin_transaction()
        producer.produce(topic, plain(number)[0][1])
        producer.flush()
        end(120)
    sync = mirror(topic)
    sync.once()
    holds(sync, topic, [0, 2])()


def test_a_group_divides_the_partitions_and_outlives_a_member(mirror, kafka):
    topic = kafka.new_topic(partitions=4)
    sync, flags = mirror(topic), [f"--group={topic}", "--kafka-option=session.timeout.ms=4000"]
    with sync.running(*flags) as one:
        with sync.running(*flags) as other:
            sent = 0
            while not all("Reading the records" in it.log() for it in (one, other)):
                kafka.send(topic, plain(*range(sent, sent + 20)))
                sent += 20
                one.until(holds(sync, topic, range(sent)))
            kafka.send(topic, plain(*range(sent, sent + 100)))
        one.until(holds(sync, topic, range(sent + 100)))


def test_of_two_copies_without_a_group_one_is_fenced_off(mirror, kafka):
    topic = kafka.new_topic()
    sync, sent = mirror(topic), 1
    kafka.send(topic, plain(0))
    with sync.running() as first:
        first.until(holds(sync, topic, [0]))
        with sync.running(interval="20ms") as second:
            while first.process.poll() is None:
                kafka.send(topic, plain(sent))
                sent += 1
                second.until(holds(sync, topic, range(sent)))
        assert first.process.returncode == 3


def test_purged_records_are_an_error_that_says_how_to_copy_again(mirror, kafka):
    topic = kafka.new_topic()
    sync = mirror(topic)
    kafka.send(topic, plain(1))
    sync.once()
    kafka.send(topic, plain(2, 3))
    for done in kafka.admin.delete_records([TopicPartition(topic, 0, 2)]).values():
        done.result()
    assert "to copy again" in sync.run("--once", status=1).stderr
    holds(sync, topic, [1])()


def test_tls_is_verified_and_the_login_is_read_from_a_file(lakelet, mirror, kafka):
    topic = kafka.new_topic()
    kafka.send(topic, plain(1))
    sync, file = mirror(topic), lakelet.folder / "client.properties"
    sync.url = f"kafka://{LOOPBACK}:{kafka.secure_port}/{topic}"
    login = f'ScramLoginModule required username="{USER}" password="{PASSWORD}";'
    file.write_text(
        f"security.protocol=SASL_SSL\nsasl.mechanism=SCRAM-SHA-256\nkey.serializer=x\nsasl.jaas.config={login}"
    )
    flags = ["--kafka-config", file, f"--kafka-option=ssl.ca.location={kafka.authority}"]
    assert "certificate verify failed" in sync.run(*flags[:2], status=1).stderr
    sync.once(*flags)
    holds(sync, topic, [1])()
    file.write_text(file.read_text().replace(PASSWORD, PASSWORD * 2))
    assert "SASL" in sync.run(*flags, status=1).stderr


def test_slips_are_refused(mirror, kafka):
    topic = kafka.new_topic()
    assert "no topic `typo`" in mirror("typo").run(status=1).stderr
    assert "only for a database" in mirror(topic).run("--slot=s", status=1).stderr
    assert "bucket" in mirror(topic).run("--once", "-o", "bucket=many", status=1).stderr
