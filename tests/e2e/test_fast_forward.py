"""A branch's rows become the main branch's."""

import pytest

from harness.python_host import opened
from harness.samples import APPEND, KEYED, labelled

SIDE = "--branch=side"


def branched(lakelet, table, definition=KEYED):
    lakelet.create(table, definition)
    lakelet.write(table, labelled("a", 1, 2))
    lakelet.run("tag", "create", table, "start")
    lakelet.run("branch", "create", table, "side", "--tag=start")
    lakelet.write(table, labelled("b", 3), SIDE)
    lakelet.run("delete", table, "--where=id = 1", SIDE)


@pytest.mark.parametrize(
    "definition", [APPEND, KEYED, KEYED.with_options({"deletion-vectors.enabled": "true"})]
)
def test_the_rows_outlast_the_branch(lakelet, java, readers, table, definition):
    branched(lakelet, table, definition)
    lakelet.run("alter", table, "add-column", "n INT", SIDE)
    lakelet.run("write", table, "-", "--format=jsonl", SIDE, stdin=b'{"id": 4, "v": "c", "n": 7}')
    lakelet.run("compact", table, "--rewrite")
    assert lakelet.json("branch", "fast-forward", table, "side")["snapshot"]
    lakelet.run("branch", "delete", table, "side")
    java.write(table, [{"id": 5, "v": "java", "n": None}])
    rows = [row | {"n": None} for row in labelled("a", 2) + labelled("b", 3) + labelled("java", 5)]
    readers.expect(table, [*rows, {"id": 4, "v": "c", "n": 7}], by=["java"])
    readers.expect_sound(table)


def test_it_undoes_no_write_unasked(lakelet, table):
    branched(lakelet, table)
    lakelet.write(table, labelled("main", 9))
    forward = ["branch", "fast-forward", table, "side"]
    assert "--force" in lakelet.error(*forward, status=3)["message"]
    assert len(lakelet.rows(table)) == 3
    lakelet.run(*forward, "--force")
    assert lakelet.rows(table) == lakelet.rows(table, SIDE)
    assert lakelet.json(*forward)["snapshot"] is None
    lakelet.write(table, labelled("later", 4), SIDE)
    lakelet.run(*forward)
    assert lakelet.rows(table) == lakelet.rows(table, SIDE)


def test_other_changes_of_columns_must_be_made_on_both(lakelet, table):
    branched(lakelet, table)
    change = ["alter", table, "rename-column", "v", "w"]
    lakelet.run(*change, SIDE)
    assert "`alter`" in lakelet.error("branch", "fast-forward", table, "side")["message"]
    lakelet.run(*change)
    lakelet.run("branch", "fast-forward", table, "side")
    assert lakelet.rows(table) == lakelet.rows(table, SIDE)


def test_a_repeat_of_the_branchs_commit_has_no_effect_on_main(lakelet, table):
    def write_keyed(**opening):
        return opened(table, **opening).write(labelled("c", 3), key="load-3")

    lakelet.create(table, APPEND)
    lakelet.run("branch", "create", table, "b")
    once = ["--commit-user=nightly", "--commit-id=5"]
    lakelet.write(table, labelled("b", 2), "--branch=b", *once)
    write_keyed(branch="b")
    lakelet.run("branch", "fast-forward", table, "b")
    lakelet.run("branch", "delete", table, "b")
    assert lakelet.write(table, labelled("b", 2), *once)["duplicate"]
    assert write_keyed()["duplicate"]
    assert len(lakelet.rows(table)) == 2
