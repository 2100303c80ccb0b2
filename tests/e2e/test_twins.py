"""Random workloads give Java's rows and changelogs, also when the two take turns on one table."""

import os
import random
from dataclasses import replace

import pytest

from harness.readers import assert_same_changes, assert_same_rows
from harness.samples import KEYED
from harness.workloads import ENGINES, KEY, MODES, comparable, modes_of

STEPS = 12
SEEDS = int(os.environ.get("LAKELET_TWIN_SEEDS", 0))
COMMITS = int(os.environ.get("LAKELET_COMMITS", 50))

# The writers' files differ in size, so left alone they would merge different runs. With these
# options and the ballast, a lookup lifts level 0 into level 1, and nothing else is merged unasked.
FIXED_POINTS = {"num-sorted-run.compaction-trigger": 1000, "num-levels": 3}


def cases():
    """Every pair for each seed. By default, a share that has every engine and every mode."""
    for place, engine in enumerate(ENGINES):
        modes = modes_of(engine)
        if SEEDS:
            yield from ((engine, mode, seed) for mode in modes for seed in range(SEEDS))
        else:
            yield from ((engine, modes[(place + turn * 3) % len(modes)], 0) for turn in range(2))


@pytest.mark.parametrize(("name", "mode", "seed"), list(cases()))
def test_a_workload_equals_javas(lakelet, java, readers, table, twin, name, mode, seed):
    engine, chance = ENGINES[name], random.Random(f"{name} {mode} {seed}")
    is_free = engine.associative and mode != "full-when-asked"
    definition = engine.definition().with_options(MODES[mode])
    compaction = {"num-sorted-run.compaction-trigger": 3} if is_free else FIXED_POINTS
    lakelet.create(table, definition.with_options(compaction))
    java.create(twin, replace(definition, options=table.schema()["options"]))

    def write(writer, target, rows):
        writer.write(target, rows)
        if writer is java and mode == "full":
            # Flink's sink asks for this at each checkpoint; the core API leaves it to its caller.
            java.compact(target)

    for step in range(STEPS):
        ours = lakelet if step < STEPS / 2 else chance.choice([lakelet, java])
        compacts = step > 0 and chance.random() < 0.2
        full = not is_free or chance.random() < 0.5
        rows = engine.ballast(chance) if step == 0 and not is_free else engine.batch(chance)
        for writer, target in (ours, table), (java, twin):
            if compacts:
                writer.compact(target, full)
            else:
                write(writer, target, rows)
            if step == 0 and not is_free:
                writer.compact(target)
        expected = comparable(java.rows(twin))
        assert_same_rows(comparable(java.rows(table)), expected, f"Java after step {step}")

    for each in table, twin:
        assert_same_rows(comparable(lakelet.rows(each)), expected, f"lakelet on {each.name}")
    found, wanted = (comparable(readers.changes(each)) for each in (table, twin))
    assert wanted
    options = table.schema()["options"]
    if options.get("changelog-producer") == "input" and "merge-engine" not in options:
        # Java logs its input as it is, and we retract the stored rows: see test_input_changelog.py.
        given = [row | {"_kind": row["_kind"][0]} for row in wanted]
        assert all(row | {"_kind": "+"} in given for row in found if row["_kind"][0] == "+")
    else:
        assert_same_changes(found, wanted, KEY, "the changelog")
    readers.expect_sound(table)


def test_many_small_commits_leave_about_as_few_files_as_java(lakelet, java, readers, table, twin):
    chance, counts = random.Random(0), {table.name: [], twin.name: []}
    lakelet.create(table, KEYED.with_options({"bucket": 4}))
    java.create(twin, KEYED.with_options({"bucket": 4}))
    for commit in range(COMMITS):
        rows = [{"id": chance.randrange(10_000), "v": f"{commit}.{n}"} for n in range(20)]
        for writer, target in (lakelet, table), (java, twin):
            writer.write(target, rows)
            # The count rises and falls, so one moment would be luck.
            if commit >= COMMITS - 30:
                counts[target.name].append(len(java.files(target)))
    ours, theirs = counts.values()
    print(f"live files over the last 30 of {COMMITS} commits: lakelet {ours}, Java {theirs}")
    assert max(ours) <= 4 * 5
    assert sum(ours) <= 1.25 * sum(theirs)
    readers.expect(table, java.rows(twin))
    readers.expect_sound(table)
