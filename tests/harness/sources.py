"""Real PostgreSQL, MySQL and MariaDB servers on loopback, and databases in them."""

import signal
import uuid
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path
from typing import Any

import psycopg
import pymysql

from harness import tools
from harness.servers import LOOPBACK, OWNER, PASSWORD, Server
from harness.values import Row

# Its only rights are those that the guides name.
USER = "mirror"
# What a statement raises while its server is down, or if the server refuses it.
FAILURES = (psycopg.Error, pymysql.Error)


class Postgres(Server):
    scheme, password_variable = "postgres", "PGPASSWORD"
    crash_signal = signal.SIGQUIT

    def __init__(self, programs: Path, *settings: str) -> None:
        super().__init__(OWNER)
        self.programs = programs
        flags = ["--no-sync", "--username=admin", "--encoding=UTF8", "--locale=C"]
        self.set_up(programs / "initdb", *flags, "data")
        rules = "host all admin samehost trust\nhost all all samehost scram-sha-256\n"
        (self.folder / "data/pg_hba.conf").write_text(rules)
        usual = [f"port={self.port}", f"listen_addresses={LOOPBACK}", "unix_socket_directories="]
        usual += ["wal_level=logical", "max_replication_slots=30", "fsync=off", "ssl=on"]
        usual += ["ssl_cert_file=../server.crt", "ssl_key_file=../server.key"]
        self.command = [programs / "postgres", "-D", "data"]
        self.command += [f"--{setting}" for setting in [*usual, *settings]]
        self.start()
        Database(self, "postgres").run(
            f"CREATE ROLE {USER} LOGIN REPLICATION PASSWORD '{PASSWORD}'"
        )

    def connect(self, database: str = "postgres") -> Any:
        place = f"host={LOOPBACK} port={self.port} user=admin sslmode=disable"
        return psycopg.connect(place, dbname=database, autocommit=True, options="-c TimeZone=UTC")

    def is_ready(self) -> bool:
        return _answers(self)

    def new_database(self) -> "Database":
        database = Database(self, f"db_{uuid.uuid4().hex[:8]}")
        Database(self, "postgres").run(f"CREATE DATABASE {database.name} OWNER {USER}")
        return database

    def drop_slots(self) -> None:
        idle = "FROM pg_replication_slots WHERE NOT active"
        Database(self, "postgres").run(f"SELECT pg_drop_replication_slot(slot_name) {idle}")


class Mysql(Server):
    """The flavour is `mysql`, `mysql-gtid` or `mariadb`."""

    scheme, password_variable = "mysql", "MYSQL_PWD"

    def __init__(self, flavour: str, *settings: str) -> None:
        super().__init__()
        self.flavour = flavour
        usual = ["--no-defaults", f"--datadir={self.folder}/data", *(["--user=root"] * bool(OWNER))]
        if flavour == "mariadb":
            program = tools.mariadb()
            installer = program.parents[1] / "bin/mariadb-install-db"
            self.set_up(installer, *usual, "--auth-root-authentication-method=normal")
            usual += ["--binlog-format=ROW", "--character-set-server=utf8mb4"]
        else:
            program = tools.mysql()
            self.set_up(program, *usual, "--initialize-insecure")
            usual += ["--mysqlx=OFF", "--performance-schema=OFF"]
        if flavour == "mysql-gtid":
            usual += ["--gtid-mode=ON", "--enforce-gtid-consistency=ON"]
        usual += [f"--port={self.port}", f"--bind-address={LOOPBACK}", "--log-bin=binlog"]
        usual += [f"--socket={self.folder}/socket", "--server-id=1", "--sync-binlog=0"]
        usual += [f"--ssl-cert={self.folder}/server.crt", f"--ssl-key={self.folder}/server.key"]
        self.command = [program, *usual, "--innodb-flush-log-at-trx-commit=2", *settings]
        self.start()
        Database(self, "mysql").run(
            f"CREATE USER {USER}@localhost IDENTIFIED BY '{PASSWORD}'",
            f"GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO {USER}@localhost",
        )

    def connect(self, database: str = "mysql") -> Any:
        return pymysql.connect(
            unix_socket=f"{self.folder}/socket",
            user="root",
            database=database,
            autocommit=True,
            ssl_disabled=True,
            init_command="SET time_zone = '+00:00', sql_mode = ''",
        )

    def is_ready(self) -> bool:
        return _answers(self)

    def new_database(self) -> "Database":
        database = Database(self, f"db_{uuid.uuid4().hex[:8]}")
        Database(self, "mysql").run(
            f"CREATE DATABASE {database.name}",
            f"GRANT SELECT, LOCK TABLES ON {database.name}.* TO {USER}@localhost",
        )
        return database


def _answers(server: Postgres | Mysql) -> bool:
    try:
        server.connect().close()
    except FAILURES:
        return False
    return True


@dataclass(frozen=True)
class Database:
    server: Postgres | Mysql
    name: str

    @property
    def is_postgres(self) -> bool:
        return isinstance(self.server, Postgres)

    @property
    def url(self) -> str:
        return f"{self.server.scheme}://{USER}@{LOOPBACK}:{self.server.port}/{self.name}"

    @property
    def environment(self) -> dict[str, str]:
        return {self.server.password_variable: PASSWORD}

    def connect(self, as_admin: bool = False) -> Any:
        """What it makes in a new database of PostgreSQL belongs to the mirror's user."""
        connection = self.server.connect(self.name)
        if self.is_postgres and self.name != "postgres" and not as_admin:
            connection.execute(f"SET ROLE {USER}")
        return connection

    def run(self, *statements: str, as_admin: bool = False) -> list[Row]:
        """Gives the rows of the last, in the form of values.py."""
        with closing(self.connect(as_admin)) as connection:
            return run_on(connection, statements)

    def rows(self, table: str) -> list[Row]:
        return self.run(f"SELECT * FROM {table}")


def run_on(connection: Any, statements: Sequence[str]) -> list[Row]:
    cursor = connection.cursor()
    for statement in statements:
        cursor.execute(statement)
    names = [column[0] for column in cursor.description or []]
    rows = cursor.fetchall() if names else []
    return [dict(zip(names, map(_plain, row), strict=True)) for row in rows]


def _plain(value: Any) -> Any:
    match value:
        case Decimal():
            return f"{value:f}"
        case bytes():
            return value.hex()
        case datetime():
            text = value.replace(tzinfo=None).isoformat(timespec="microseconds")
            return text.rstrip("0").removesuffix(".") + ("Z" if value.tzinfo else "")
        case date():
            return value.isoformat()
        case _:
            return value
