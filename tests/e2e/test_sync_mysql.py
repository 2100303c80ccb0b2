"""What is particular to MySQL and MariaDB as the source of `sync`."""

from contextlib import closing

from harness.readers import assert_same_rows
from harness.servers import PASSWORD, eventually
from harness.sources import USER, Database, Mysql
from harness.syncs import Sync, make_orders, on

# The source's type, a literal, and what the table has.
TYPES = [
    ("TINYINT(1)", "-128", -128),
    ("TINYINT UNSIGNED", "255", 255),
    ("MEDIUMINT", "-8388608", -8388608),
    ("MEDIUMINT UNSIGNED", "16777215", 16777215),
    ("INT(12) UNSIGNED ZEROFILL", "4294967295", 2**32 - 1),
    ("BIGINT UNSIGNED", "18446744073709551615", "18446744073709551615"),
    ("FLOAT", "16777216", 16777216.0),
    ("DOUBLE", "0.30000000000000004e0", 0.30000000000000004),
    ("DECIMAL(20, 6)", "-0.000001", "-0.000001"),
    ("DECIMAL(65, 10)", "1" + "0" * 50, "1" + "0" * 50 + "." + "0" * 10),
    ("BIT(1)", "1", True),
    ("BIT(64)", "0xFFFFFFFFFFFFFFFE", "18446744073709551614"),
    ("YEAR", "0", 0),
    ("DATE", "'1000-01-01'", "1000-01-01"),
    ("TIME", "'838:59:59'", "838:59:59"),
    ("TIME(2)", "'-00:00:01.25'", "-00:00:01.25"),
    ("TIME(6)", "'-12:00:00.000001'", "-12:00:00.000001"),
    ("DATETIME(6)", "'9999-12-31 23:59:59.999999'", "9999-12-31T23:59:59.999999"),
    ("TIMESTAMP(3) NULL", "'2038-01-19 03:14:07.5'", "2038-01-19T03:14:07.5Z"),
    ("DATE", "'0000-00-00'", "0000-00-00"),
    ("DATETIME(1)", "'2024-00-10 00:00:00.5'", "2024-00-10 00:00:00.5"),
    ("TIMESTAMP NULL", "0", "0000-00-00 00:00:00"),
    ("CHAR(100)", "'é😀 '", "é😀"),
    ("VARCHAR(9) CHARACTER SET latin1", "'€ é'", "€ é"),
    ("TEXT CHARACTER SET utf16", "'NULL'", "NULL"),
    ("BINARY(4)", "0xff", "ff000000"),
    ("BLOB", "''", ""),
    (r"ENUM('a', 'it''s \\ ok?')", r"'it''s \\ ok?'", "it's \\ ok?"),
    ("SET('a', 'b', 'c', 'd', 'e', 'f', 'g', 'h', 'i')", "'i,a'", "a,i"),
    (
        "JSON",
        """'{"b": [1.5, "é\\\\n", null], "aa": {}}'""",
        '{"b": [1.5, "é\\n", null], "aa": {}}',
    ),
    ("POINT", "POINT(0, 0)", "00000000" + "0101000000" + "0" * 32),
]
OF_MARIADB = [
    ("UUID", "'123e4567-e89b-12d3-a456-426655440000'", "123e4567-e89b-12d3-a456-426655440000"),
    ("INET6", "'2001:db8::'", "2001:db8::"),
]


@on("mysql", "mariadb")
def test_values_are_the_same_by_copy_and_by_log_and_lose_nothing(sync, source):
    types = TYPES + (OF_MARIADB if source.server.flavour == "mariadb" else [])
    columns = ", ".join(f"c{place} {kind}" for place, (kind, _, _) in enumerate(types))
    values = ", ".join(literal for _, literal, _ in types)
    source.run(
        f"CREATE TABLE t (id INT PRIMARY KEY COMMENT 'the key', {columns}) COMMENT 'all'",
        f"INSERT INTO t VALUES (1, {values})",
    )
    sync.once()
    source.run(f"INSERT INTO t VALUES (2, {values})", "INSERT INTO t (id) VALUES (3)")
    assert sync.once()["tables"]["test.t"]["rows_copied"] == 0
    full = {f"c{place}": value for place, (_, _, value) in enumerate(types)}
    expected = [{"id": 1} | full, {"id": 2} | full, {"id": 3} | dict.fromkeys(full)]
    assert sorted(sync.rows("t"), key=lambda row: row["id"]) == expected
    schema = sync.table("t").schema()
    assert (schema["comment"], schema["fields"][0]["description"]) == ("all", "the key")


@on("mysql", "mariadb")
def test_rows_that_a_foreign_key_changes_are_followed(sync, source):
    make_orders(source)
    columns = "id INT PRIMARY KEY, up INT, FOREIGN KEY (up) REFERENCES {} (id)"
    columns += " ON DELETE CASCADE ON UPDATE CASCADE"
    source.run(
        f"CREATE TABLE line ({columns.format('orders')})",
        f"CREATE TABLE part ({columns.format('line')})",
        "INSERT INTO line VALUES (1, 1), (2, 2)",
        "INSERT INTO part VALUES (1, 1), (2, 2)",
    )
    sync.once("--exclude=orders")
    source.run("UPDATE orders SET units = 0")
    assert "copied again" not in sync.once("--exclude=orders")["log"]
    for change in "DELETE FROM orders WHERE id = 1", "UPDATE orders SET id = 9 WHERE id = 2":
        source.run(change)
        sync.once("--exclude=orders")
        sync.check("line", "part")


@on("mysql", "mysql-gtid", "mariadb")
def test_changes_that_are_logged_in_other_ways_are_followed(sync, source):
    make_orders(source)
    sync.once()
    ways = [
        ["SET binlog_format = STATEMENT"],
        ["SET binlog_row_image = MINIMAL"],
        [
            "CREATE TABLE new LIKE orders",
            "RENAME TABLE orders TO old, new TO orders",
            "DROP TABLE old",
        ],
        ["INSERT INTO orders VALUES (1, 'a', 1)", "FLUSH BINARY LOGS"],
        ["CREATE UNIQUE INDEX long_text ON orders (item)", "OPTIMIZE TABLE orders"],
    ]
    if source.server.flavour != "mariadb":
        ways += [
            ["SET binlog_transaction_compression = ON"],
            ["CREATE INDEX f ON orders ((units + 1))"],
        ]
    if source.server.flavour == "mysql-gtid":
        ways += [["SET gtid_next = 'AUTOMATIC:tagged'"], ["DO 0"]]
    for way in ways:
        source.run(*way, "UPDATE orders SET units = units + 1")
        sync.once("--tables=orders")
        sync.check("orders")


@on("mysql", "mariadb")
def test_a_prepared_transaction_is_not_taken_for_committed(sync, source):
    make_orders(source)
    sync.once()
    steps = [
        "XA START 'x'",
        "DELETE FROM orders",
        "XA END 'x'",
        "XA PREPARE 'x'",
        "XA ROLLBACK 'x'",
    ]
    source.run(*steps)
    assert "XA" in sync.once(status=5)["tables"]["test.orders"]["error"]
    sync.check("orders")


@on("mysql", "mysql-gtid", "mariadb")
def test_a_purged_log_is_an_error_only_if_changes_went_with_it(sync, source):
    def purge():
        newest = source.run("SHOW BINARY LOGS")[-1]["Log_name"]
        assert len(source.run(f"PURGE BINARY LOGS TO '{newest}'", "SHOW BINARY LOGS")) == 1

    make_orders(source)
    sync.once()
    source.run("CREATE VIEW v AS SELECT 1", "FLUSH BINARY LOGS")
    sync.once()
    eventually(purge)
    assert sync.once()["tables"]["test.orders"]["commits"] == 0
    source.run("DELETE FROM orders WHERE id = 1", "FLUSH BINARY LOGS")
    eventually(purge)
    assert "--copy-again orders" in sync.once(status=5)["log"]
    sync.once("--copy-again")
    sync.check("orders")


@on("mariadb")
def test_a_large_table_is_copied_in_parts(sync, source):
    source.run(
        "CREATE TABLE t (id BIGINT PRIMARY KEY, pad TEXT)",
        "INSERT INTO t SELECT CAST(seq AS SIGNED) * 7 - 900, REPEAT('x', 7000) FROM seq_1_to_12000",
        "ANALYZE TABLE t",
    )
    sync.once("--threads=6")
    found = sync.lakelet.rows(sync.table("t"), "--columns=id")
    assert_same_rows(found, source.run("SELECT id FROM t"))


def test_settings_and_grants_are_checked_first(lakelet, java, disk):
    with closing(Mysql("mariadb", "--binlog-format=MIXED")) as server:
        Database(server, "mysql").run(f"REVOKE REPLICATION SLAVE ON *.* FROM {USER}@localhost")
        error = Sync(lakelet, java, server.new_database(), disk).run(status=1).stderr
    assert "binlog_format = 'ROW'" in error
    assert "GRANT REPLICATION SLAVE" in error


@on("mysql")
def test_tls_is_verified_and_the_option_file_is_read(sync, source):
    make_orders(source)
    del sync.environment["MYSQL_PWD"]
    options = (
        f'[mysql]\nno-beep\n[client]\npassword = "{PASSWORD}" # ours\nssl_mode=VERIFY_IDENTITY\n'
    )
    (sync.lakelet.folder / ".my.cnf").write_text(options)
    assert "UnknownIssuer" in sync.run(status=1).stderr
    sync.url += f"?ssl-ca={source.server.authority}"
    sync.once("--verbose")
    sync.check("orders")
