"""Usage: SHAPE TARGET ROWS. Makes a seeded Parquet file of an odd shape."""

import sys

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

SHORT_TEXTS, LONG_BYTES, COLUMNS = 100, 20_000, 5_000


def repeated(rows: int) -> pa.Table:
    """A dictionary makes the file small, and its first rows are no guide to the rest."""
    texts = [*map(str, range(SHORT_TEXTS)), "x" * LONG_BYTES]
    picks = np.minimum(np.arange(rows), SHORT_TEXTS).astype("int32")
    return pa.table({"id": np.arange(rows), "text": pa.DictionaryArray.from_arrays(picks, texts)})


def columns(rows: int) -> pa.Table:
    chance = np.random.default_rng(1)
    values = {f"c{n}": chance.integers(0, 1000, rows) for n in range(1, COLUMNS)}
    return pa.table({"id": np.arange(rows)} | values)


if __name__ == "__main__":
    shape = {"repeated": repeated, "columns": columns}[sys.argv[1]]
    pq.write_table(shape(int(sys.argv[3])), sys.argv[2], store_schema=False)
