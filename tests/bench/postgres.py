"""Times INSERT … SELECT into a foreign table beside PostgreSQL's own binary COPY."""

import argparse
import io
import re
import sys
import time
from contextlib import closing
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from bench.timing import describe_machine, lineitem
from harness import tools
from harness.postgres_host import LakePostgres, declare_server
from harness.tables import Warehouse

# The INSERT may take this many times as long as the COPY.
TARGET = 1.5
TYPES = {"int32": "int", "int64": "bigint", "date32[day]": "date"}


def _type(kind: Any) -> str:
    if pa.types.is_decimal(kind):
        return f"numeric({kind.precision}, {kind.scale})"
    return TYPES.get(str(kind), "text")


def _load(session: Any, source: Path) -> None:
    file = pyarrow.parquet.ParquetFile(source)
    columns = ", ".join(f"{field.name} {_type(field.type)}" for field in file.schema_arrow)
    session.execute(f"CREATE UNLOGGED TABLE lineitem ({columns})")
    plain = pa.schema(
        (it.name, pa.string() if _type(it.type) == "text" else it.type) for it in file.schema_arrow
    )
    with session.cursor().copy("COPY lineitem FROM STDIN (FORMAT csv)") as copy:
        for batch in file.iter_batches():
            text = io.BytesIO()
            pyarrow.csv.write_csv(
                batch.cast(plain), text, pyarrow.csv.WriteOptions(include_header=False)
            )
            copy.write(text.getvalue())
    session.execute("VACUUM (FREEZE) lineitem")


def _timed(server: LakePostgres, statement: str) -> tuple[float, float]:
    """In a new session: the seconds, and the backend's peak in MiB."""
    with closing(server.connect()) as session:
        began = time.monotonic()
        session.execute(statement)
        took = time.monotonic() - began
        status = Path(f"/proc/{session.info.backend_pid}/status").read_text()
    return took, int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) / 1024


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench.postgres", description=__doc__)
    parser.add_argument("--scale", type=float, default=1, help="TPC-H's scale factor")
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()

    copies, inserts = [], []
    with closing(LakePostgres(tools.postgres())) as server, closing(server.connect()) as session:
        with lineitem(arguments.scale) as source:
            _load(session, source)
        session.execute("CREATE EXTENSION lakelet")
        declare_server(session, Warehouse(str(server.folder / "lake")))
        for n in range(arguments.repeats):
            session.execute(f"SELECT lakelet.create_table('t{n}', 'lineitem', 'lake', 'tpch.t{n}')")
            copies.append(_timed(server, "COPY lineitem TO '/dev/null' (FORMAT binary)"))
            inserts.append(_timed(server, f"INSERT INTO t{n} SELECT * FROM lineitem"))
        totals = "SELECT count(*), sum(l_extendedprice), max(l_shipdate) FROM"
        if (
            session.execute(f"{totals} t0").fetchall()
            != session.execute(f"{totals} lineitem").fetchall()
        ):
            sys.exit("The Paimon table differs from its source.")

    print(f"Scale {arguments.scale:g}; {describe_machine()}.\n")
    print("| Statement | Wall s | Peak MiB |\n|---|--:|--:|")
    copy, insert = (sorted(runs)[len(runs) // 2] for runs in (copies, inserts))
    for name, (seconds, peak) in ("COPY", copy), ("INSERT", insert):
        print(f"| {name} | {seconds:.2f} | {peak:.0f} |")
    print(
        f"\nINSERT takes {insert[0] / copy[0]:.2f} times as long; the target is at most {TARGET}."
    )
    sys.exit(insert[0] / copy[0] > TARGET)


if __name__ == "__main__":
    main()
