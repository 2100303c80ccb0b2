"""Clients that post rows to the HTTP service as fast as it answers."""

import time
import uuid
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass

from bench import link
from bench.contest import Setting, WrongResultError
from bench.report import Report, Verdict, markdown_table
from harness import services
from harness.javascript import lines
from harness.minio import running_minio
from harness.proxy import running_proxy
from harness.rounds import calls_of
from harness.services import FRONTS, Endpoint
from harness.tables import Definition, Warehouse

CLIENTS, ROWS, LATENCY_SECONDS, MOST_COLD_CALLS = 50, 100, 0.03, 8
SCHEMA = "id BIGINT NOT NULL, at TIMESTAMP(3), path STRING, amount DECIMAL(10, 2)"
TABLES = {
    "append": Definition(SCHEMA),
    "key, 4 buckets": Definition(SCHEMA, "id", options={"bucket": 4}),
}


@dataclass(frozen=True)
class Load:
    rows_per_second: float
    median_seconds: float
    p99_seconds: float
    requests: int
    refused: int
    calls_per_request: float


def _body() -> str:
    first = uuid.uuid4().int >> 72
    row = {"at": "2026-01-01 10:00:00.123", "path": "/shop/item", "amount": "12.50"}
    return lines([row | {"id": first + n} for n in range(ROWS)])


def _load(endpoint: Endpoint, slow: link.Link, seconds: float) -> Load:
    began, calls_before = time.monotonic(), slow.requests.total()

    def client(_: int) -> list[tuple[float, int]]:
        answers = []
        while (sent := time.monotonic()) - began < seconds:
            key = {"Idempotency-Key": uuid.uuid4().hex}
            status = endpoint.service.send("POST", endpoint.path, _body(), key).status
            answers.append((time.monotonic() - sent, status))
        return answers

    with ThreadPoolExecutor(CLIENTS) as pool:
        answers = sorted(each for some in pool.map(client, range(CLIENTS)) for each in some)
    took, calls = time.monotonic() - began, slow.requests.total() - calls_before
    written = Counter(status for _, status in answers)[200]
    ids = [row["id"] for row in endpoint.rows("?columns=id")]
    if not len(ids) == len(set(ids)) == written * ROWS:
        raise WrongResultError(f"{len(ids)} rows after {written} requests of {ROWS}")
    median, p99 = (answers[int(share * len(answers))][0] for share in (0.5, 0.99))
    count = len(answers)
    return Load(written * ROWS / took, median, p99, count, count - written, calls / count)


def _cold_calls(front: str, warehouse: Warehouse, port: int, definition: Definition) -> list[int]:
    """Of five commits by new processes, in rising order. Some also do upkeep."""
    with services.running(front, warehouse) as running:
        endpoint = Endpoint(running, definition)
        for _ in range(30):
            endpoint.post(_body(), uuid.uuid4().hex)
        # Until the last hint is written.
        time.sleep(1.5)
    with running_proxy(port) as proxy:
        routed = proxy.route(warehouse.table(endpoint.name)).warehouse
        counts = []
        for _ in range(5):
            with services.running(front, routed) as endpoint.service:
                calls = calls_of(proxy, lambda: endpoint.post(_body(), uuid.uuid4().hex))
                counts.append(max(calls)[0])
                time.sleep(1.5 if front == "workerd" else 0.3)
        return sorted(counts)


def service(setting: Setting) -> Report:
    seconds, rows, verdicts, raw = setting.shortened(30, least=5), [], [], []
    with (
        running_minio(setting.folder) as minio,
        link.running(link.Link(LATENCY_SECONDS), minio.port) as slow,
    ):
        warehouse = minio.warehouse("service")
        for front in FRONTS:
            for kind, definition in TABLES.items():
                with services.running(front, warehouse, AWS_ENDPOINT_URL=slow.endpoint) as running:
                    load = _load(Endpoint(running, definition), slow, seconds)
                cold, *_, most = _cold_calls(front, warehouse, minio.port, definition)
                figures = [
                    f"{load.rows_per_second:,.0f}",
                    f"{load.median_seconds:.2f}",
                    f"{load.p99_seconds:.2f}",
                ]
                counts = [
                    f"{load.refused} of {load.requests}",
                    f"{load.calls_per_request:.1f}",
                    f"{cold} to {most}",
                ]
                rows.append([front, kind, *figures, *counts])
                target = f"at most {MOST_COLD_CALLS} storage calls one after another"
                verdicts.append(
                    Verdict(
                        f"A cold commit without upkeep in {front}: {kind}",
                        target,
                        str(cold),
                        cold <= MOST_COLD_CALLS,
                    )
                )
                raw.append({"front": front, "table": kind, "cold_calls": cold} | asdict(load))
    head = ["Runtime", "Table", "Rows a second", "Median s", "99th percentile s", "Refused"]
    head += ["Storage calls for each", "Cold commit"]
    note = f"{CLIENTS} clients post {ROWS} rows at a time for {seconds} s; one run."
    return Report(f"{note}\n\n{markdown_table(head, rows, text_columns=2)}", verdicts, raw)
