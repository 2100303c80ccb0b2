"""The HTTP service, which is the same behind each front. Every answer is held to its OpenAPI."""

import base64
import gzip
import http.client
import json
import socket
import uuid
import zlib
from contextlib import closing
from urllib.parse import quote

import pyarrow as pa
import pytest
from openapi_spec_validator import validate

from harness.javascript import TOKEN, definition_json, lines
from harness.samples import APPEND, KEYED, labelled
from harness.services import FRONTS, OPENAPI, Endpoint, check_described, running
from harness.tables import Definition

TOKENS = [
    {"token": "reads", "tables": ["test.*"], "access": ["read"]},
    {"token": "writes", "tables": ["test.*"], "access": ["write"]},
    {"token": "administers", "tables": ["test.*"], "access": ["admin"]},
    {"token": "is-for-one", "tables": ["own.orders"], "access": ["read", "write", "admin"]},
]
ORIGIN = "https://shop.example"
ADD = {"lakelet.http.unknown-fields": "add"}
GATHER = {"lakelet.http.unknown-fields": "gather", "lakelet.http.gather-column": "rest"}
KEEP = {"lakelet.http.bad-rows": "keep"}
TWO = labelled("a", 1) + labelled("é\n", 2)


@pytest.fixture(scope="module")
def warehouse(minio):
    return minio.warehouse(uuid.uuid4().hex)


@pytest.fixture(
    scope="module", params=[pytest.param(it, marks=pytest.mark.xdist_group(it)) for it in FRONTS]
)
def service(request, warehouse):
    settings = {"LAKELET_TOKENS": json.dumps(TOKENS), "LAKELET_CORS": f"{ORIGIN}/, http://other"}
    with running(request.param, warehouse, **settings) as found:
        yield found


@pytest.fixture
def endpoint(service):
    return Endpoint(service)


@pytest.fixture
def expect(readers, warehouse):
    def check(endpoint, rows):
        readers.expect(warehouse.table(endpoint.name), rows, by=["java"])

    return check


def error_of(response, status=400):
    assert response.status == status, response.body
    return response.json["error"]


def arrow(rows, new=pa.ipc.new_stream, **options):
    table, sink = (
        rows if isinstance(rows, pa.Table) else pa.Table.from_pylist(rows),
        pa.BufferOutputStream(),
    )
    with new(sink, table.schema, options=pa.ipc.IpcWriteOptions(**options)) as writer:
        writer.write_table(table)
    return sink.getvalue().to_pybytes()


def zstd(data):
    return pa.compress(data, "zstd", asbytes=True)


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def test_health_and_the_description_need_no_token(service):
    for path, body in {"/health": {"status": "ok"}, "/openapi.json": OPENAPI}.items():
        assert (
            check_described("GET", path, service.send("GET", path, None, bearer(""))).json == body
        )
    assert service.send("HEAD", "/health").status == 200
    validate(OPENAPI)


BODIES = {
    "lines": lines(TWO),
    "lines from Windows": "\ufeff" + lines(TWO).replace("\n", "\r\n\r\n"),
    "array": json.dumps(TWO),
    "pretty array": "\ufeff" + json.dumps(TWO, indent=2).replace("\n", "\r\n"),
    "pretty objects": "\n".join(json.dumps(row, indent=2) for row in TWO),
    "objects end to end": "".join(map(json.dumps, TWO)),
    "arrow": arrow(TWO),
    "arrow file": arrow(TWO, pa.ipc.new_file, compression="zstd"),
}
ENCODINGS = {
    "identity": bytes,
    "gzip": lambda data: gzip.compress(data[:9]) + gzip.compress(data[9:]),
    "deflate": zlib.compress,
    "zstd": zstd,
}


def test_every_kind_of_body_gives_the_same_rows_in_every_encoding(endpoint, expect):
    for kind, body in BODIES.items():
        for encoding, pack in ENCODINGS.items():
            packed = pack(body.encode() if isinstance(body, str) else body)
            answer = endpoint.post(packed, headers={"Content-Encoding": encoding}).json
            assert answer.get("rows") == 2, (kind, encoding, answer)
    assert endpoint.post(json.dumps(TWO[0], indent=1)).json["rows"] == 1
    assert endpoint.post(iter([b'{"id": 1, "v"', b': "a"}'])).json["rows"] == 1
    for empty in "", "\n", "[]":
        nothing = {"snapshot": None, "rows": 0, "duplicate": False, "visible": True}
        assert endpoint.post(empty).json == nothing
    expect(endpoint, TWO * len(BODIES) * len(ENCODINGS) + [TWO[0]] * 2)


@pytest.mark.parametrize(
    ("method", "ending", "body", "status", "cause"),
    [
        ("POST", "", '{"id": 1}\n{"id": 1', 400, "row 2"),
        ("POST", "", '[{"id": 1}, 2]', 400, "row 2"),
        ("POST", "", '[\n{"id": 1},\n{"id": 2}\n', 400, "not JSON"),
        ("POST", "", '{"id": 1}{"id": 2}{"id": NaN}{"id": 4}', 400, "row 3"),
        ("POST", "", '{"id": {"0": 1}, "v": {"0": "a"}}', 400, "pandas"),
        ("POST", "", '{"idd": 1}', 400, "did you mean `id`"),
        ("POST", "", b'{"v": "\xe9"}', 400, "UTF-8"),
        ("POST", "", gzip.compress(b"{}", mtime=0), 400, "Content-Encoding"),
        ("POST", "", arrow(TWO)[:-8], 400, "cut short"),
        ("POST", "", arrow(TWO, pa.ipc.new_file)[:-3], 400, "cut short"),
        ("POST", "?missing=null", "{}", 400, "missing-columns, format"),
        ("POST", "?epoch-unit=h", "{}", 400, "s, ms, us or ns"),
        ("POST", "?format=csv", "{}", 400, "debezium-json"),
        ("POST", "x", '{"id": 1}', 404, "there is no table test."),
        ("GET", "x", None, 404, "there is no table test."),
        ("GET", "/rows", None, 404, "/{database}/{table}"),
        ("GET", "?where=idd=1", None, 400, "idd"),
        ("GET", "?columns=w", None, 400, "columns"),
        ("GET", "?limit=-1", None, 400, "limit"),
        ("GET", "?limit=1&limit=2", None, 400, "twice"),
        ("DELETE", "", None, 405, "GET, POST, PUT, PATCH"),
        ("PATCH", "", {"options": {}}, 400, "add-column"),
        ("PATCH", "", {"dropColum": "v"}, 400, "drop-column"),
        ("PATCH", "", [{"addColumn": "w INT"}, {"dropColumn": "x"}], 400, "x"),
        ("PATCH", "", {"set": "lakelet.http.bad-rows", "to": "drop"}, 400, "refuse, keep"),
        ("PATCH", "", {"set": "lakelet.http.bad_rows", "to": "keep"}, 400, "did you mean"),
        ("PATCH", "", {"set": "lakelet.http.unknown-fields", "to": "gather"}, 400, "gather-column"),
        ("PUT", "", {"schema": "id INT"}, 409, "exists"),
        ("PUT", "%2Fb", {"schema": "id INT"}, 400, "not a name"),
        ("PUT", ".b", {"schema": "id INT"}, 400, "not a name"),
        ("PUT", "x", "{", 400, "not JSON"),
        ("PUT", "x", b'{"schema": "id INT", "comment": "\xe9"}', 400, "UTF-8"),
        ("PUT", "x", {}, 400, "`schema`"),
        ("PUT", "x", {"schema": "id INTT"}, 400, "INTT"),
        ("PUT", "x", {"schema": "id INT", "primary_key": []}, 400, "primary_key"),
        ("PUT", "x", {"schema": "id INT", "primaryKey": "id"}, 400, "array"),
        ("PUT", "x", {"schema": "id INT", "options": {"a": {}}}, 400, "option.a"),
        ("PUT", "x", {"schema": "a INT", "options": {"file.format": "lance"}}, 422, "lance"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_request_is_told_why_and_changes_nothing(
    endpoint, warehouse, method, ending, body, status, cause
):
    assert cause in error_of(endpoint.send(method, ending, body), status)["message"]
    assert list(warehouse.table(endpoint.name).objects()) == ["schema/schema-0"]
    assert not warehouse.table(f"{endpoint.name}x").objects()


def test_bodies_and_keys_have_limits(endpoint):
    many = b"{}\n" * (6 << 20)
    for too_large in many, iter([b"{}\n" * (1 << 20)] * 9):
        error_of(endpoint.post(too_large), 413)
    for encoding in "gzip", "deflate", "zstd":
        headers = {"Content-Encoding": encoding}
        error_of(endpoint.post(ENCODINGS[encoding](many), headers=headers), 413)
        cut = ENCODINGS[encoding](lines(labelled("a", *range(5000))).encode())[:-2]
        assert "cannot unpack" in error_of(endpoint.post(cut, headers=headers))["message"]
    error_of(endpoint.post(arrow(labelled("x" * 1000, *range(20_000)), compression="zstd")), 413)
    assert "row 2" in error_of(endpoint.post([{}, {"v": "x" * (2 << 20)}]), 413)["message"]
    error_of(endpoint.post(labelled("a"), "k" * 257))
    error_of(endpoint.post(labelled("a"), headers={"Content-Encoding": "br"}), 415)
    endpoint.expect([])


@pytest.mark.parametrize("shape", ["lines", "array", "gzip", "arrow"])
def test_a_body_at_the_limit_is_taken_and_read_back_whole(service, shape):
    endpoint = Endpoint(service, KEYED.with_options(KEEP))
    rows = [{"id": n, "v": f"{n:0>70}"} for n in range(175_000)]
    body = {"array": json.dumps, "arrow": arrow}.get(shape, lines)(rows)
    encoding = "gzip" if shape == "gzip" else "identity"
    packed = ENCODINGS[encoding](body.encode() if isinstance(body, str) else body)
    assert endpoint.post(packed, headers={"Content-Encoding": encoding}).json["rows"] == len(rows)
    assert sorted(endpoint.rows(), key=lambda row: row["id"]) == rows


def test_a_body_whose_sender_hangs_up_writes_nothing(service, endpoint):
    row = lines(labelled("a")).encode()
    for framing, body in [
        (f"Content-Length: {2 * len(row)}", row),
        ("Transfer-Encoding: chunked", b"%x\r\n%s\r\n" % (len(row), row)),
    ]:
        host, port = service.address.split(":")
        with socket.create_connection((host, port), timeout=60) as link:
            head = f"POST {endpoint.path} HTTP/1.1\r\nHost: {host}\r\n{framing}\r\n"
            link.sendall(f"{head}Authorization: Bearer {TOKEN}\r\n\r\n".encode() + body)
            link.shutdown(socket.SHUT_WR)
            assert b" 200 " not in link.recv(100)
    endpoint.post(labelled("whole"))
    endpoint.expect(labelled("whole"))


def test_times_since_1970_and_computed_columns(service, expect):
    rules = {"lakelet.compute.day": "CAST(at AS DATE)", "lakelet.compute.hh": "hour(at) + 1"}
    endpoint = Endpoint(service, Definition("at TIMESTAMP(3)", partition_by="day", options=rules))
    assert "?epoch-unit=s" in error_of(endpoint.post([{"at": 1700000000}]))["message"]
    wrong_unit = endpoint.post([{"at": 1700000000000}], query="epoch-unit=s")
    assert "year 0 to 9999" in error_of(wrong_unit)["message"]
    too_fine = endpoint.post([{"at": 1700000000.1234}], query="epoch-unit=s")
    assert "truncate-fractions=true" in error_of(too_fine)["message"]
    for query, body in [
        ("epoch-unit=s", [{"at": 1700000000.123}]),
        ("epoch-unit=ms", [{"at": "1700000000123"}]),
        ("epoch-unit=us", arrow([{"at": 1700000000123000}])),
        ("epoch-unit=ns&truncate-fractions=true", [{"at": 1700000000123456789}]),
        ("epoch-unit=s&truncate-fractions=true", [{"at": "2023-11-14T22:13:20.123999Z"}]),
    ]:
        assert endpoint.post(body, query=query).status == 200
    expect(endpoint, [{"at": "2023-11-14T22:13:20.123", "day": "2023-11-14", "hh": 23}] * 5)


def test_change_events_in_each_format(service, expect):
    endpoint = Endpoint(service, KEYED)
    one, two = labelled("a", 1, 2)
    for name, events in {
        "debezium": [{"op": "c", "after": one}, None, {"op": "c", "after": two}],
        "canal": [{"type": "UPDATE", "data": [two | {"v": "b"}], "old": [{"v": "a"}]}],
        "maxwell": [{"type": "delete", "data": one}],
    }.items():
        assert (
            endpoint.post(json.dumps(events, indent=1), query=f"format={name}-json").status == 200
        )
    expect(endpoint, labelled("b", 2))


def test_unknown_fields_become_columns_that_widen(service, expect):
    endpoint = Endpoint(service, Definition("id INT, at ROW<x INT>", options=ADD))
    error_of(endpoint.post([{"id": "bad", "never": 1}]))
    error_of(endpoint.post([{"": 1}]))
    first = endpoint.post(
        [{"id": 1, "n": 1, "none": None, "at": {"y": True}}, {"N": 2, "o": {"a": 1}}]
    )
    assert len(first.json["schema_changes"]) == 3
    assert endpoint.post([{"n": 0.5}]).status == 200
    error_of(endpoint.post([{"id": 0.5}]))
    assert endpoint.post(arrow([{"bytes": b"\x01"}])).status == 200
    columns = endpoint.send("GET", "/description").json["columns"]
    assert [f"{each['name']} {each['type']}" for each in columns[2:]] == [
        "n DOUBLE",
        "o STRING",
        "bytes BYTES",
    ]
    blank = dict.fromkeys(["id", "at", "n", "o", "bytes"])
    rows = [
        {"id": 1, "at": {"x": None, "y": True}, "n": 1.0},
        {"n": 2.0, "o": '{"a": 1}'},
        {"n": 0.5},
        {"bytes": "01"},
    ]
    expect(endpoint, [blank | row for row in rows])


def test_an_added_column_rounds_no_whole_number(service):
    large = 2**53 + 1
    refusing, keeping = (Endpoint(service, APPEND.with_options(ADD | it)) for it in ({}, KEEP))
    error = error_of(refusing.post([{"n": 1}, {"n": large}, {"n": 0.5}]))
    assert (error["row"], error["column"], refusing.rows()) == (2, "n", [])
    for first, second in ({"a": large}, {"a": 0.5}), ({"b": 0.5}, {"b": large}):
        for endpoint in refusing, keeping:
            assert endpoint.post([first]).status == 200
        assert error_of(refusing.post([{"id": 1}, second]))["row"] == 2
        answer = keeping.post([{"id": 1}, second, {"id": 2}]).json
        assert (answer["rows"], answer["rejected"]["rows"]) == (2, 1)
    assert refusing.rows("/?columns=a,b") == [{"a": large, "b": None}, {"a": None, "b": 0.5}]


def test_requests_that_add_columns_at_once_all_land(service, expect):
    endpoint = Endpoint(service, Definition("id INT", options=ADD))
    answers = endpoint.post_together([([{"id": n, f"c{n % 3}": n}],) for n in range(9)])
    assert [each.status for each in answers] == [200] * 9
    expect(
        endpoint, [{"id": n, "c0": None, "c1": None, "c2": None, f"c{n % 3}": n} for n in range(9)]
    )


def test_a_sender_cannot_fill_a_table_with_columns(service):
    endpoint = Endpoint(service, Definition("id INT", options=ADD))
    assert "1000 columns" in error_of(endpoint.post([{f"c{n}": n} for n in range(1200)]))["message"]
    assert len(endpoint.send("GET", "/description").json["columns"]) == 1


def test_events_add_only_columns_whose_types_they_state(service):
    endpoint = Endpoint(service, KEYED.with_options(ADD))
    row = {"id": 1, "v": "a", "day": 19000}
    untyped = endpoint.post([{"op": "c", "after": row}], query="format=debezium-json")
    assert "stated type" in error_of(untyped)["message"]
    types = {"id": "int", "v": "text", "day": "date"}
    typed = {"type": "INSERT", "data": [row | {"day": "2022-01-08"}], "mysqlType": types}
    assert endpoint.post([typed], query="format=canal-json").status == 200
    assert endpoint.send("GET", "/description").json["columns"][2]["type"] == "DATE"


@pytest.mark.parametrize("kind", ["STRING", "VARIANT", "MAP<STRING, STRING>"])
def test_unknown_fields_are_gathered(service, kind):
    endpoint = Endpoint(service, Definition(f"id INT, rest {kind}", "id", options=GATHER))
    endpoint.post([{"id": 1, "a": "x", "rest": "y"}, {"id": 2, "gone": "z"}])
    endpoint.post([{"id": 2}])
    endpoint.post(arrow([{"id": 3, "b": "z"}]))
    rows = sorted(endpoint.rows(), key=lambda row: row["id"])
    found = [json.loads(row["rest"] or "null") if kind == "STRING" else row["rest"] for row in rows]
    assert found == [{"a": "x", "rest": "y"}, None, {"b": "z"}]
    assert endpoint.send("PATCH", "", {"renameColumn": "rest", "to": "more"}).status == 200
    assert endpoint.post([{"id": 4, "c": 1}]).status == 200
    error_of(endpoint.send("PATCH", "", {"dropColumn": "more"}))


def test_bad_rows_are_kept_once_in_a_table_of_their_own(service, expect, java, warehouse):
    endpoint = Endpoint(service, APPEND.with_options(KEEP))
    bad = [b'{"id": "x"}', b"not json", b'{"v": "\xe9"}']
    body = b"\n".join([b'{"id": 1}', bad[0], bad[1], b"", b'{"id": 2}', bad[2]])
    first = endpoint.post(body, "key").json
    assert (first["rows"], first["rejected"]["rows"]) == (2, 3)
    assert first["rejected"]["table"] == f"test.{endpoint.name}_rejects"
    assert first["rejected"]["first_error"].startswith("row 2, column id")
    assert endpoint.post(body, "key").json == first | {"duplicate": True}
    error_of(endpoint.post(b"{}", "key"), 422)
    assert endpoint.post(arrow([{"id": 3}, {"id": 1 << 40}])).json["rows"] == 1
    expect(endpoint, labelled(None, 1, 2, 3))
    kept = java.rows(warehouse.table(f"{endpoint.name}_rejects"))
    sent = [base64.b64decode(it["body"]) if it["is_base64"] else it["body"].encode() for it in kept]
    assert sorted(sent) == sorted([*bad, b'{"id":1099511627776}'])
    assert sorted((it["line"], it["field"] or "") for it in kept) == [
        (2, "id"),
        (2, "id"),
        (3, ""),
        (5, ""),
    ]


def test_a_flood_of_bad_rows_is_kept_up_to_a_limit(service):
    endpoint = Endpoint(service, APPEND.with_options(KEEP))
    assert endpoint.post("{words\n" * 20_000).json["rejected"]["rows"] == 20_000
    assert "at most 20000 bad rows" in error_of(endpoint.post("{words\n" * 20_001))["message"]
    for other_format in "id,v\n1,a\n", b"PAR1\x15\n{\x04\n", lines(TWO).encode("utf-16"):
        assert "neither JSON" in error_of(endpoint.post(other_format))["message"]
    assert len(endpoint.rows("_rejects?columns=line")) == 20_000


def test_a_key_writes_once_and_only_with_its_own_body(endpoint, expect):
    body = lines(labelled("a", 1)).encode()
    first = endpoint.post(body, "key").json
    repeat = endpoint.post(gzip.compress(body), "key", {"Content-Encoding": "gzip"})
    assert repeat.json == first | {"duplicate": True}
    for other in labelled("b", 1), [{"id": "bad"}], "":
        assert error_of(endpoint.post(other, "key"), 422)["kind"] == "key-reused"
    error_of(endpoint.post(body, "key", query="epoch-unit=s"), 422)
    answers = endpoint.post_together([(labelled("c", n % 2), "raced") for n in range(8)])
    assert sorted(each.status for each in answers) == [200] * 4 + [422] * 4
    [winner] = [n for n, each in enumerate(answers) if each.json.get("duplicate") is False]
    expect(endpoint, labelled("a", 1) + labelled("c", winner % 2))


def test_concurrent_upserts_land_in_commit_order(service, readers, warehouse):
    endpoint = Endpoint(service, KEYED)
    batches = [labelled(f"post {n}", 0, n) for n in range(1, 25)]
    answers = endpoint.post_together([(rows, rows[0]["v"]) for rows in batches])
    last = max(each.json["snapshot"] for each in answers)
    [shared] = endpoint.rows("?where=id=0")
    assert shared in [
        rows[0] for rows, it in zip(batches, answers, strict=True) if it.json["snapshot"] == last
    ]
    table = warehouse.table(endpoint.name)
    readers.expect(table, [shared, *(rows[1] for rows in batches)], by=["java"])


def test_a_row_that_would_erase_values_is_told_the_way_on(service):
    endpoint = Endpoint(service, KEYED)
    endpoint.post(labelled("a", 0))
    assert "?missing-columns=null" in error_of(endpoint.post([{"id": 0}]))["message"]
    assert endpoint.post([{"id": 0}], query="missing-columns=null").status == 200
    endpoint.expect(labelled(None, 0))


def test_reads_take_a_condition_columns_and_a_limit(endpoint):
    endpoint.post(labelled("a & b", 1, 2, 3) + labelled("c", 4))
    where = quote("v = 'a & b' AND id + 1 > 2")
    assert endpoint.rows(f"?where={where}&columns=ID") == [{"id": 2}, {"id": 3}]
    assert endpoint.rows("?limit=1") == labelled("a & b", 1)


def test_an_alter_counts_for_the_very_next_request(endpoint, expect):
    error_of(endpoint.post([{"note": "x"}]))
    changes = [{"addColumn": "note STRING"}, {"rename-column": "v", "to": "w"}]
    assert len(endpoint.send("PATCH", "", changes).json["changes"]) == 2
    assert endpoint.post([{"note": "x", "w": "y"}]).status == 200
    expect(endpoint, [{"id": None, "w": "y", "note": "x"}])


def test_a_table_that_is_made_again_takes_rows_at_once(lakelet, warehouse, endpoint, expect):
    endpoint.post(labelled("old"))
    lakelet.run(
        "--catalog",
        warehouse.location,
        "table",
        "drop",
        f"test.{endpoint.name}",
        env=warehouse.environment,
    )
    error_of(endpoint.post(labelled("lost")), 404)
    endpoint.send("PUT", "", {"schema": "n INT", "compute": ["m = n * 2"]})
    assert endpoint.post([{"n": 1}]).status == 200
    assert endpoint.rows() == [{"n": 1, "m": 2}]


def test_tokens_are_limited_to_their_tables_and_their_access(service, endpoint):
    requests = {
        "reads": [("GET", "")],
        "writes": [("POST", "")],
        "administers": [("PATCH", ""), ("POST", "/upkeep"), ("PUT", "-2")],
        "is-for-one": [],
    }
    bodies = {"PATCH": {"setTableComment": "x"}, "PUT": {"schema": "id INT"}}
    for token, allowed in requests.items():
        for method, ending in (each for listed in requests.values() for each in listed):
            status = endpoint.send(method, ending, bodies.get(method), bearer(token)).status
            assert status < 300 if (method, ending) in allowed else status == 403
        described = endpoint.send("GET", "/description", None, bearer(token))
        assert described.status == (200 if allowed else 403)
    basic = {"Authorization": "Basic " + base64.b64encode(b"anyone:reads").decode()}
    assert endpoint.send("GET", "", None, basic).status == 200
    for wrong in "", "Bearer ", "Bearer read", "Bearer undefined", f"Basic {TOKEN}":
        error_of(endpoint.post("{}\n" * 2_000_000, headers={"Authorization": wrong}), 401)


def test_a_listing_has_only_the_tokens_tables(service, endpoint, warehouse):
    for name in "orders", "orders2":
        service.send("PUT", f"/own/{name}", definition_json(APPEND))
    warehouse.table("no-table").write("notes.txt", b"")

    def listed(token):
        answer = check_described(
            "GET", "/tables", service.send("GET", "/tables", None, bearer(token))
        )
        return {f"{each['database']}.{each['table']}" for each in answer.json["tables"]}

    assert listed("is-for-one") == {"own.orders"}
    assert listed(TOKEN) == listed("reads") | {"own.orders", "own.orders2"}
    assert (f"test.{endpoint.name}" in listed("reads"), "test.no-table" in listed(TOKEN)) == (
        True,
        False,
    )


def test_only_the_listed_origins_get_cors_headers(service, endpoint):
    for origin, expected in (ORIGIN, ORIGIN), ("https://shop.example.net", None):
        with closing(http.client.HTTPConnection(service.address)) as link:
            link.request("OPTIONS", endpoint.path, None, {"Origin": origin})
            preflight = link.getresponse()
        assert (preflight.status == 200) == bool(expected)
        assert ("idempotency-key" in str(preflight.headers)) == bool(expected)
        headers = {"Origin": origin}
        for answer in (
            preflight,
            endpoint.post([], headers=headers),
            endpoint.post(b" " * (17 << 20), headers=headers),
        ):
            assert answer.headers["Access-Control-Allow-Origin"] == expected


def test_upkeep_compacts_expires_and_cleans(service, warehouse, expect):
    options = {"write-only": "true", "snapshot.num-retained.min": 1, "snapshot.num-retained.max": 1}
    endpoint = Endpoint(service, APPEND.with_options(options | {"favourite-colour": "red"}))
    for n in range(4):
        endpoint.post(labelled("a", n))
    report = endpoint.send("POST", "/upkeep").json
    assert (report["finished"], report["compacted_buckets"], report["expired_snapshots"]) == (
        True,
        1,
        4,
    )
    assert "favourite-colour" in report["warnings"][0]
    assert len(warehouse.table(endpoint.name).data_files()) == 1
    expect(endpoint, labelled("a", *range(4)))


@pytest.mark.parametrize("front", FRONTS)
@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"LAKELET_TOKEN": ""}, "LAKELET_TOKEN"),
        ({"LAKELET_TOKENS": '["hunter2"]'}, "LAKELET_TOKENS"),
        ({"LAKELET_CORS": "shop.example"}, "LAKELET_CORS"),
        ({"AWS_ALLOW_HTTP": ""}, "no TLS"),
    ],
)
def test_wrong_settings_show_in_the_health_route_and_let_nobody_in(
    front, warehouse, settings, cause
):
    with running(front, warehouse, **settings) as service:
        health = service.send("GET", "/health")
        assert cause in error_of(health, 500)["message"]
        assert b"hunter2" not in health.body
        assert service.send("GET", "/a/b", None, bearer("")).status in (401, 500)
        assert (
            service.send("GET", "/a/b", None, bearer("hunter2")).headers["Content-Type"]
            == "application/json"
        )
