"""Usage: TABLE KEYS. Gives a table so many idempotency keys, through the C library.

It then prints the median CPU seconds of a commit with one key, each through a new handle.
"""

import statistics
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from ctypes import c_char_p, c_void_p
from pathlib import Path

from harness import c_library as c
from harness.tables import Table

KEYS_AT_ONCE = 8192
TIMED = 21


def commit(writer: c_void_p, keys: range) -> float:
    texts = [text for key in keys for text in (b"key", b"request-%d" % key)]
    c.write_lines(writer, '{"id": 1, "p": 1, "v": "a"}\n')
    started = time.process_time()
    c.report("writer_commit", writer, (c_char_p * (len(texts) + 1))(*texts, None))
    return time.process_time() - started


@contextmanager
def new_writer(table: Table) -> Iterator[c_void_p]:
    with c.opened(table) as opened, c.handle("writer", "writer_new", opened, None) as writer:
        yield writer


def main(table: Table, keys: int) -> None:
    with new_writer(table) as writer:
        for first in range(0, keys, KEYS_AT_ONCE):
            commit(writer, range(first, min(keys, first + KEYS_AT_ONCE)))
    seconds = []
    for key in range(keys, keys + TIMED):
        with new_writer(table) as writer:
            seconds.append(commit(writer, range(key, key + 1)))
    print(statistics.median(seconds))


if __name__ == "__main__":
    main(Table.at(Path(sys.argv[1])), int(sys.argv[2]))
