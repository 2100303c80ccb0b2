"""A real Kafka broker on loopback, real Debezium, and a stand-in for a schema registry."""

import base64
import json
import socket
import subprocess
import threading
import uuid
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from confluent_kafka import KafkaException, Producer
from confluent_kafka.admin import AdminClient, NewTopic  # type: ignore[attr-defined]

from harness import tools
from harness.servers import LOOPBACK, PASSWORD, Server, eventually, free_port
from harness.sources import USER, Database

# The key and the value.
Message = tuple[bytes | None, bytes | None]


def java_command(main: str, is_quick: bool = True) -> list[str]:
    quick = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"] if is_quick else []
    quiet = "-Dorg.slf4j.simpleLogger.defaultLogLevel=error"
    classes = f"{tools.streams()}:{tools.streams()}/*"
    return ["java", *quick, "-Xmx1g", "-Duser.timezone=UTC", quiet, "-cp", classes, main]


class Kafka(Server):
    """At `secure_port` it wants TLS and a login by SCRAM."""

    def __init__(self) -> None:
        super().__init__()
        self.secure_port, controller = free_port(), f"{LOOPBACK}:{free_port()}"
        self.address = f"{LOOPBACK}:{self.port}"
        pair = "".join((self.folder / name).read_text() for name in ("server.key", "server.crt"))
        (self.folder / "pair.pem").write_text(pair)
        clients = f"PLAINTEXT://{self.address},SASL_SSL://{LOOPBACK}:{self.secure_port}"
        settings = f"""
            process.roles=broker,controller
            node.id=1
            controller.quorum.voters=1@{controller}
            controller.listener.names=CONTROLLER
            listener.security.protocol.map=CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT,SASL_SSL:SASL_SSL
            listeners={clients},CONTROLLER://{controller}
            advertised.listeners={clients}
            log.dirs={self.folder}/data
            auto.create.topics.enable=false
            offsets.topic.num.partitions=1
            offsets.topic.replication.factor=1
            transaction.state.log.num.partitions=1
            transaction.state.log.replication.factor=1
            transaction.state.log.min.isr=1
            group.initial.rebalance.delay.ms=0
            group.min.session.timeout.ms=1000
            broker.session.timeout.ms=3000
            broker.heartbeat.interval.ms=500
            ssl.keystore.type=PEM
            ssl.keystore.location=pair.pem
            sasl.enabled.mechanisms=SCRAM-SHA-256
            listener.name.sasl_ssl.scram-sha-256.sasl.jaas.config=\
                org.apache.kafka.common.security.scram.ScramLoginModule required;
        """
        (self.folder / "settings").write_text(settings)
        login = f"SCRAM-SHA-256=[name={USER},password={PASSWORD}]"
        flags = ["--cluster-id", "A" * 21 + "Q", "--config", "settings", "--add-scram", login]
        self.set_up(*java_command("kafka.tools.StorageTool"), "format", *flags)
        self.command = [*java_command("kafka.Kafka"), "settings"]
        self.start()
        self.admin = AdminClient(self.settings())

    def settings(self) -> dict[str, Any]:
        return {"bootstrap.servers": self.address, "enable.metrics.push": False, "log_level": 0}

    def is_ready(self) -> bool:
        with socket.socket() as probe:
            return probe.connect_ex((LOOPBACK, self.port)) == 0

    def url(self, topics: str) -> str:
        return f"kafka://{self.address}/{topics}"

    def new_topic(self, partitions: int = 1, name: str = "") -> str:
        name = name or f"t{uuid.uuid4().hex[:8]}"

        def check() -> None:
            # The broker may be restarting, and then lose the request or its answer.
            with suppress(KafkaException):
                self.admin.create_topics([NewTopic(name, partitions, 1)])[name].result()
            with suppress(KafkaException):
                if name in self.admin.list_topics(timeout=60).topics:
                    return
            raise AssertionError(f"there is no topic {name}")

        eventually(check)
        return name

    def producer(self, **settings: object) -> Any:
        more = {name.replace("_", "."): value for name, value in settings.items()}
        return Producer(self.settings() | {"enable.idempotence": True} | more)

    def send(self, topic: str, messages: list[Message], **settings: object) -> None:
        producer = self.producer(**settings)
        for key, value in messages:
            producer.produce(topic, value, key)
        assert producer.flush(120) == 0


class Registry(ThreadingHTTPServer):
    """Answers the one request of Confluent's API that a reader makes, after a login."""

    def __init__(self) -> None:
        super().__init__((LOOPBACK, 0), _Answerer)
        self.schemas: list[str] = []
        self.url = f"http://{USER}:{PASSWORD}@{LOOPBACK}:{self.server_port}"
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def framed(self, schema: str, datum: bytes) -> bytes:
        if schema not in self.schemas:
            self.schemas.append(schema)
        return b"\0" + self.schemas.index(schema).to_bytes(4) + datum

    def close(self) -> None:
        self.shutdown()
        self.server_close()


class _Answerer(BaseHTTPRequestHandler):
    server: Registry

    def do_GET(self) -> None:
        login = "Basic " + base64.b64encode(f"{USER}:{PASSWORD}".encode()).decode()
        known = {f"/schemas/ids/{place}": text for place, text in enumerate(self.server.schemas)}
        answer: dict[str, object]
        if self.headers["Authorization"] != login:
            status, answer = 401, {"error_code": 40101}
        elif self.path in known:
            status, answer = 200, {"schema": known[self.path]}
        else:
            status, answer = 404, {"error_code": 40403}
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())

    def log_message(self, *_: object, **__: object) -> None:
        pass


@dataclass(frozen=True)
class Datum:
    """A key or a value, as Kafka Connect's converters write it. All are empty for a null."""

    with_schema: bytes
    bare: bytes
    avro_schema: bytes
    avro: bytes

    def spelled(self, form: str, registry: Registry | None = None) -> bytes | None:
        if form == "avro" and self.bare:
            assert registry
            return registry.framed(self.avro_schema.decode(), self.avro)
        return (self.bare if form == "bare" else self.with_schema) or None


@dataclass(frozen=True)
class Event:
    topic: str
    headers: list[str]
    key: Datum
    value: Datum

    def message(self, form: str, registry: Registry | None = None) -> Message:
        """The form is `with-schema`, `bare` or `avro`."""
        return self.key.spelled(form, registry), self.value.spelled(form, registry)


def debezium_settings(database: Database) -> dict[str, object]:
    settings = {
        "name": "capture",
        "topic.prefix": database.name,
        "offset.storage": "org.apache.kafka.connect.storage.MemoryOffsetBackingStore",
        "bootstrap.servers": f"{LOOPBACK}:1",
        "skipped.operations": "none",
        "poll.interval.ms": 20,
        "database.hostname": LOOPBACK,
        "database.port": database.server.port,
    }
    if database.is_postgres:
        return settings | {
            "connector.class": "io.debezium.connector.postgresql.PostgresConnector",
            "plugin.name": "pgoutput",
            "slot.name": f"debezium_{database.name}",
            "database.user": "admin",
            "database.dbname": database.name,
            "database.sslmode": "disable",
        }
    return settings | {
        "connector.class": "io.debezium.connector.mysql.MySqlConnector",
        "database.user": "root",
        "database.server.id": 77,
        "database.include.list": database.name,
        "schema.history.internal": "io.debezium.relational.history.MemorySchemaHistory",
    }


class Debezium:
    """Captures a database, to which it adds a table `marks`."""

    def __init__(self, database: Database, folder: Path) -> None:
        self._database, self._log, self._marks = database, folder / "debezium.log", 0
        database.run("CREATE TABLE marks (id INT PRIMARY KEY)", "INSERT INTO marks VALUES (0)")
        settings = [f"{name}={value}" for name, value in debezium_settings(database).items()]
        with self._log.open("wb") as log:
            self._process = subprocess.Popen(
                [*java_command("Capture"), *settings], stdout=subprocess.PIPE, stderr=log
            )
        self._early = [self._next()]

    def events(self) -> list[Event]:
        """Those since the last call, but for the marks."""
        self._marks += 1
        self._database.run(f"INSERT INTO marks VALUES ({self._marks})")
        events, self._early = self._early, []
        while True:
            event = self._next()
            if event.topic.endswith(".marks") and json.loads(event.key.bare)["id"] == self._marks:
                return [event for event in events if not event.topic.endswith(".marks")]
            events.append(event)

    def _next(self) -> Event:
        assert self._process.stdout
        names, *fields = self._process.stdout.readline().strip().split(b",")
        assert fields, self._log.read_text()[-4000:]
        parts = list(map(base64.b64decode, fields))
        topic, *headers = names.decode().split()
        return Event(topic, headers, Datum(*parts[:4]), Datum(*parts[4:]))

    def close(self) -> None:
        with self._process:
            self._process.kill()
