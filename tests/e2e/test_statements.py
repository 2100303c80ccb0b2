"""Random deletes, updates, overwrites and merges leave the rows that DuckDB's leave in a copy.

LAKELET_STATEMENT_SEEDS asks for more runs on each kind of table.
"""

import json
import os
import random
import re
from collections import Counter, defaultdict
from dataclasses import dataclass

import pytest

from harness import values
from harness.conditions import SCHEMA, condition, copy_of, rows, unskippable
from harness.readers import assert_same_rows

SEEDS = int(os.environ.get("LAKELET_STATEMENT_SEEDS", "1"))
STEPS = 10
KEY, VECTORS = "--primary-key=id,p", "-odeletion-vectors.enabled=true"
FIXED, TRACKED = [KEY, "-obucket=2"], "-orow-tracking.enabled=true"
INDEXES = ["-ofile-index.bitmap.columns=n,day,b", "-ofile-index.bloom-filter.columns=s,id"]
EVOLVING = [TRACKED, "-odata-evolution.enabled=true", VECTORS]


@dataclass(frozen=True)
class Kind:
    flags: list
    # What a refusal must name. Without it, no statement may be refused.
    may_refuse: str = ""
    # Its engine takes in a merge's rows as it does a write's.
    folds: bool = False


KINDS = {
    "append": Kind([]),
    "append-indexed": Kind(INDEXES),
    "append-bucketed": Kind(["-obucket=2", "-obucket-key=id", "-ofile.format=orc"]),
    "append-vectors": Kind([VECTORS, "-ofile.format=avro"]),
    "append-tracked": Kind([TRACKED]),
    "append-evolving": Kind([*EVOLVING, "-oglobal-index.btree.columns=n,s"], "data-evolution"),
    "fixed": Kind([*FIXED, *INDEXES]),
    "write-only": Kind([*FIXED, "-owrite-only=true", "-ofile.format=orc"]),
    "dynamic": Kind([KEY, "-odynamic-bucket.target-row-num=150"]),
    "cross-partition": Kind(["--primary-key=id"]),
    "postponed": Kind([KEY, "-obucket=-2"]),
    "vectors": Kind([*FIXED, VECTORS]),
    "input": Kind([*FIXED, "-ochangelog-producer=input"]),
    "lookup": Kind([*FIXED, "-ochangelog-producer=lookup", "-ofile.format=avro"]),
    "full-compaction": Kind([*FIXED, "-ochangelog-producer=full-compaction"]),
    "sequence": Kind([*FIXED, "-osequence.field=t"], "sequence.field", folds=True),
    "first-row": Kind([*FIXED, "-omerge-engine=first-row"], "first-row", folds=True),
    "partial-update": Kind(
        [*FIXED, "-omerge-engine=partial-update", "-opartial-update.remove-record-on-delete=true"],
        "partial-update",
        folds=True,
    ),
    "aggregation": Kind(
        [
            *FIXED,
            "-omerge-engine=aggregation",
            "-ofields.d.aggregate-function=sum",
            "-oaggregation.remove-record-on-delete=true",
        ],
        "aggregat",
        folds=True,
    ),
}
IDS = 900
SOURCE, TARGET = defaultdict(lambda: "source"), defaultdict(lambda: "target")
COLUMNS = re.compile(r"'[^']*'|\b(?<!\.)(id|p|n|x|d|s|day|t|b|r)\b")


def of_side(sides, text):
    """`sides` gives each column's side, by its name."""
    return COLUMNS.sub(lambda it: f"{sides[it[1]]}.{it[1]}" if it[1] else it[0], text)


class Statements:
    """Each gives the command's arguments and DuckDB's SQL."""

    def __init__(self, chance, kind, lakelet, database):
        self.chance, self.kind, self.lakelet, self.database = chance, kind, lakelet, database
        self.has_key = any(flag.startswith("--primary-key") for flag in kind.flags)
        self.key = "id" if "--primary-key=id" in kind.flags else "id, p"

    def condition(self):
        chance = self.chance
        if chance.random() < 0.1:
            return f"p = {chance.randrange(2)}"
        text = condition(chance, ids=IDS)
        return unskippable(text) if chance.random() < 0.3 else text

    def mixed(self, text):
        """The text over both sides of a merge."""
        return of_side(defaultdict(lambda: self.chance.choice(["source", "target"])), text)

    def paired(self):
        return self.mixed(condition(self.chance, 1))

    def assignments(self):
        pick = self.chance.choice
        choices = {
            "n": pick(["n + 1", "NULL", "length(s)", "r.a", "coalesce(n, 0) * 2 % 45"]),
            "x": pick(["-x", "n", "1.5"]),
            "d": pick(["d + 0.25", "n", "0"]),
            "s": pick(["upper(s) || 'x'", "CAST(n AS VARCHAR)", "NULL", "''"]),
            "day": pick(["day + 1", "CAST(t AS DATE)"]),
            "t": pick(["t + INTERVAL 3 HOUR", "t - INTERVAL 1 DAY"]),
            "b": f"({condition(self.chance, 1)})",
        }
        return dict(self.chance.sample(list(choices.items()), self.chance.randint(1, 3)))

    def source(self, query="FROM given"):
        """Saves random rows, and leaves them in DuckDB's table `source`."""
        ids = self.chance.sample(range(IDS + 200), 300)
        self.database.register("given", rows(self.chance, ids, self.chance.randrange(4)))
        self.database.execute("CREATE OR REPLACE TABLE source AS FROM copy LIMIT 0")
        self.database.execute(f"INSERT INTO source {query}")
        return self.lakelet.save(self.database.sql("FROM source").to_arrow_table())

    def delete(self):
        text = f"({self.condition()}) AND id % 3 = {self.chance.randrange(3)}"
        text = self.condition() if self.chance.random() < 0.3 else text
        return ["delete", "--where", text], f"DELETE FROM copy WHERE {text}"

    def update(self):
        sets, text = self.assignments(), self.condition()
        if self.chance.random() < 0.25:
            sets |= self.chance.choice([{"p": "1 - p"}, {"id": "id + 2000"}, {"id": "id + 2"}])
        sets = [f"{name} = {value}" for name, value in sets.items()]
        flags = [f"--set={each}" for each in sets]
        return [
            "update",
            *flags,
            "--where",
            text,
        ], f"UPDATE copy SET {', '.join(sets)} WHERE {text}"

    def overwrite(self):
        text = self.condition()
        # A key that is stored outside the range is not the overwrite's to replace.
        kept = f"SELECT {self.key} FROM copy WHERE ({text}) IS NOT TRUE AND {self.has_key}"
        path = self.source(f"FROM given ANTI JOIN ({kept}) USING ({self.key}) WHERE {text}")
        sql = f"DELETE FROM copy WHERE {text}; INSERT INTO copy FROM source"
        return ["write", path, "--overwrite", "--where", text], sql

    def merge(self):
        chance, flags, clauses = self.chance, [], []
        on, equal, query = self.key.split(", "), "=", "FROM given"
        if not self.has_key and chance.random() < 0.4:
            on, query = ["n", "p"], "SELECT DISTINCT ON (n, p) * FROM given ORDER BY id"
            if chance.random() < 0.5:
                equal, flags = "IS NOT DISTINCT FROM", ["--match-nulls"]
        if not self.has_key:
            flags.append(f"--on={','.join(on)}")
        path = self.source(query)

        def maybe(flag, text):
            if chance.random() < 0.5:
                return ""
            flags.append(f"{flag}={text}")
            return f"AND ({text})"

        if only := maybe("--delete-if", self.paired()):
            clauses.append(f"WHEN MATCHED {only} THEN DELETE")
        update = "UPDATE"
        if self.kind.folds or chance.random() < 0.4:
            sets = [f"{name} = {self.mixed(value)}" for name, value in self.assignments().items()]
            flags += [f"--set={each}" for each in sets]
            update += f" SET {', '.join(sets)}"
        clauses.append(f"WHEN MATCHED {maybe('--update-if', self.paired())} THEN {update}")
        only = maybe("--insert-if", of_side(SOURCE, self.condition()))
        clauses.append(f"WHEN NOT MATCHED {only} THEN INSERT")
        if chance.random() < 0.3:
            text = self.condition()
            flags += ["--delete-missing", f"--where={text}"]
            clauses.append(f"WHEN NOT MATCHED BY SOURCE AND ({of_side(TARGET, text)}) THEN DELETE")
        match = " AND ".join(f"target.{name} {equal} source.{name}" for name in on)
        sql = f"MERGE INTO copy AS target USING source ON {match} {' '.join(clauses)}"
        return ["merge", path, *flags], sql

    def collides(self):
        query = f"SELECT 1 FROM copy GROUP BY {self.key} HAVING count(*) > 1"
        return self.has_key and bool(self.database.sql(query).fetchall())


def unsigned(rows):
    """DuckDB leaves a zero as it is when an update changes only its sign."""
    return [row | {"x": 0.0} if row["x"] == 0 else row for row in rows]


def replayed(changes):
    """The rows of a consumer that adds and retracts whole rows."""
    held = Counter()
    for change in changes:
        row = {name: value for name, value in change.items() if not name.startswith("_")}
        held[values.fingerprint(row)] += 1 if change["_kind"].startswith("+") else -1
    return {row: count for row, count in held.items() if count}


@pytest.mark.parametrize("seed", range(SEEDS))
@pytest.mark.parametrize("name", KINDS)
def test_random_statements_match_duckdb(lakelet, java, table, name, seed):
    kind, chance = KINDS[name], random.Random(f"{name} {seed}")
    lakelet("create", table, "--schema", SCHEMA, "--partition-by=p", *kind.flags)
    for era, ids in enumerate([range(700), range(300, 400), range(750, IDS), range(0, 90, 3)]):
        lakelet("write", table, lakelet.save(rows(chance, list(ids), era)))
    database = copy_of(lakelet.scan(table))
    statements, history = Statements(chance, kind, lakelet, database), []
    makers = [statements.delete, statements.update, statements.overwrite, statements.merge]

    for step in range(STEPS):
        (command, *flags), sql = (makers[step] if step < 4 else chance.choice(makers))()
        history.append(sql)
        database.execute("BEGIN")
        [(changed,)] = database.execute(sql).fetchall()
        collides = statements.collides()
        result = lakelet.run(command, table, *flags, "--json", status=None)
        if result.status:
            cause = "key" if collides and "key" in result.stdout else kind.may_refuse
            assert result.status == 1, (history, result)
            assert cause, (history, result)
            assert cause in result.stdout, (history, result)
        else:
            assert not collides, history
            counts = json.loads(result.data)["merge"] if command != "write" else None
            assert counts is None or sum(counts.values()) == changed, (history, counts)
        database.execute("ROLLBACK" if result.status else "COMMIT")
        expected = unsigned(values.from_arrow(database.sql("FROM copy").to_arrow_table()))
        assert_same_rows(unsigned(lakelet.rows(table)), expected, "\n".join(history))
        if step % 5 == 4:
            assert_same_rows(
                unsigned(java.rows(table)), expected, "Java after\n" + "\n".join(history)
            )

    assert lakelet.json("verify", table)["problems"] == []
    if any(flag.startswith("-ochangelog-producer") for flag in kind.flags):
        lakelet("compact", table, "--full")
        assert replayed(unsigned(java.changes(table))) == Counter(
            map(values.fingerprint, expected)
        ), history
