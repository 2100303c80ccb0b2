"""Runs one statement on a Delta table of lineitem.

change_deltalake.py FOLDER (delete WHERE | update WHERE COLUMN VALUE | merge FILE | vacuum)
"""

import sys

import pyarrow.parquet as pq
from deltalake import DeltaTable

SAME_KEY = "t.l_orderkey = s.l_orderkey AND t.l_linenumber = s.l_linenumber"

if __name__ == "__main__":
    table = DeltaTable(sys.argv[1])
    match sys.argv[2:]:
        case ["delete", where]:
            table.delete(where)
        case ["update", where, column, value]:
            table.update({column: value}, predicate=where)
        case ["merge", source]:
            merge = table.merge(pq.read_table(source), SAME_KEY, source_alias="s", target_alias="t")
            merge.when_matched_update_all().when_not_matched_insert_all().execute()
        case ["vacuum"]:
            table.vacuum(0, dry_run=False, enforce_retention_duration=False)
        case _:
            sys.exit(__doc__)
