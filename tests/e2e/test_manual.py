"""The examples of the README and the manual run, and their links lead somewhere."""

import os
import re
import shutil
import subprocess
import sys

import pytest

from harness import python_package
from harness.c_library import compile_program
from harness.databases import connect_duckdb, connect_sqlite
from harness.manual import DOCS, ORDERS, PAGES, SALES, blocks, furnish
from harness.syncs import make_orders
from harness.tables import Table
from harness.tools import ROOT

GUIDES = DOCS / "guides"

# A command that waits for Ctrl-C gets it.
SHELL = """
set -euo pipefail
lakelet() {
    if [[ $* =~ --(follow|watch)|^sync && ! $* =~ --(once|drop-slot) ]]
    then timeout -s INT 3 "$LAKELET" "$@" || (($? == 124))
    else "$LAKELET" "$@"; fi
}
"""
JAVASCRIPT = f"""
import {{ createReadStream }} from "node:fs";
import {{ local, openTable, stage }} from "lakelet";
const [table, inbox] = [await openTable(local("{ORDERS}")), local("inbox")];
const [rows, lines] = [[{{ id: 105 }}], '{{"id": 106}}'];
"""
RUST = """
#![allow(unused)]
use lakelet::*;
use std::{fs::File, time::Duration};
fn main() -> std::result::Result<(), Box<dyn std::error::Error>> {
let (options, last, sent) = (Options::new(), 2, std::cell::RefCell::new(Vec::new()));
let table = Table::open("%s", &options)?;
let batch = table.scan(&Settings::new().with("columns", "id,status"))?.next().unwrap()?;
let (rows_of, index) = (|_| batch.clone(), drop::<arrow_array::RecordBatch>);
let send = |bytes: &[u8]| sent.borrow_mut().push(bytes.to_vec());
%s
Ok(()) }
"""
C = """
#include <stdio.h>
#include <stdlib.h>
#include "lakelet.h"
static void check(lakelet_error *error) { if (error) exit(puts(lakelet_error_get_message(error))); }
int main(void) {
lakelet_table *source;
struct ArrowArrayStream stream;
check(lakelet_open("%s", NULL, &source));
check(lakelet_scan(source, (const char *[]){"columns", "id,status", NULL}, &stream));
{ %s }
{ lakelet_table *table = source; %s }
lakelet_table_free(source);
}
"""


def commands(page):
    """The blocks that use the command. Those that install are run by tests/install."""
    return [block for block in blocks(page, "sh") if re.search(r"(?m)^lakelet ", block)]


def name_of(page):
    return str(page.relative_to(ROOT).with_suffix(""))


@pytest.fixture
def run(lakelet, java, tmp_path):
    """Afterwards, Java must find rows in the table of orders."""

    def run(*command, **environment):
        options = {"cwd": tmp_path, "env": os.environ | environment, "stdin": subprocess.DEVNULL}
        subprocess.run(command, check=True, **options)

    yield run
    assert java.rows(Table.at(tmp_path / ORDERS))


def source_of(page):
    """The scheme of the source that its commands mirror, if they do."""
    return "".join(re.findall(r"lakelet sync '?(\w+):", "".join(commands(page)))[:1])


def beside_its_server(page):
    scheme = source_of(page)
    return pytest.param(page, marks=[pytest.mark.xdist_group(scheme)] if scheme else [])


@pytest.mark.parametrize("page", list(map(beside_its_server, filter(commands, PAGES))), ids=name_of)
def test_the_commands(lakelet, run, request, page):
    script, scheme, environment = "".join(commands(page)), source_of(page), {}
    furnish(lakelet, commands(page))
    if scheme == "kafka":
        kafka = request.getfixturevalue("kafka")
        kafka.send(kafka.new_topic(name="customers"), [(None, b'{"id": 1}')])
        script = script.replace("broker:9092", kafka.address)
    elif scheme:
        source = request.getfixturevalue("servers")(scheme).new_database()
        make_orders(source)
        script = script.replace(f"{scheme}://app@db.example.com/shop", source.url)
        environment = source.environment
    assert not scheme or not re.search("example.com|broker:", script)
    run("bash", "-c", SHELL + script, LAKELET=str(lakelet.program), **environment)


def without_times_and_sizes(output):
    return re.sub(r"[\d-]{10} [\d:]{8} UTC|[\d.]+ KiB", "…", output)


def test_the_tutorials_commands_print_what_it_shows(lakelet, java, tmp_path):
    shutil.copytree(ROOT / "examples/demo", tmp_path, dirs_exist_ok=True)
    session = "".join(blocks(DOCS / "tutorial.md", "console"))
    for step in re.split(r"(?m)^\$ ", session)[1:]:
        command, shown = step.split("\n", 1)
        result = subprocess.run(
            ["bash", "-c", f"{SHELL}exec 2>&1; {command}"],
            cwd=tmp_path,
            env=os.environ | {"LAKELET": str(lakelet.program)},
            stdout=subprocess.PIPE,
            encoding="utf-8",
            check=False,
        )
        assert without_times_and_sizes(result.stdout) == without_times_and_sizes(shown), command
        assert result.returncode == (1 if shown.startswith("error: ") else 0), command
    assert len(java.rows(Table.at(tmp_path / ORDERS))) == 9


def test_python(lakelet, run):
    furnish(lakelet, examples := blocks(GUIDES / "python.md", "python"))
    run(sys.executable, "-c", "".join(examples), PYTHONPATH=str(python_package.installed()))


def test_javascript(lakelet, run, tmp_path):
    first, *rest = blocks(GUIDES / "javascript.md", "js") + blocks(GUIDES / "ingest.md", "js")
    (tmp_path / "node_modules").symlink_to(ROOT / "node_modules")
    # These need a catalog's server or a browser, so they are only bundled.
    for program in [each for each in rest if each.startswith("import")]:
        rest.remove(program)
        (tmp_path / "whole.js").write_text(program)
        run("node_modules/.bin/esbuild", "whole.js", "--bundle", "--format=esm", "--outfile=b.js")
    (tmp_path / "orders.jsonl").write_text('{"id": 107}\n')
    (tmp_path / "first.mjs").write_text(first)
    (tmp_path / "rest.js").write_text(JAVASCRIPT + "".join(f"{{{each}}}" for each in rest))
    # Node 20 has no `await using`.
    run("node_modules/.bin/esbuild", "rest.js", "--target=node20", "--outfile=rest.mjs")
    run("node", "first.mjs")
    run("node", "rest.mjs")


def test_rust(lakelet, run, tmp_path):
    examples = [each for page in PAGES for each in blocks(page, "rust")]
    furnish(lakelet, examples)
    body = "".join(f"{{{each}}}" for each in examples).replace("received.", "sent.take().")
    lakelet.run("write", "warehouse/shop.db/log", "orders.csv", "--create")
    (tmp_path / "manual.rs").write_text(RUST % ("warehouse/shop.db/log", body))
    library = "lakelet=target/release/liblakelet.rlib"
    run("rustc", "--edition=2024", "manual.rs", "--extern", library, "-Ltarget/release/deps")
    run("./manual")


def test_c(lakelet, run, tmp_path):
    furnish(lakelet, examples := blocks(GUIDES / "c.md", "c"))
    (tmp_path / "manual.c").write_text(C % (SALES, *examples))
    run(compile_program(tmp_path / "manual.c", tmp_path))


@pytest.mark.parametrize(
    ("name", "connect"), [("duckdb", connect_duckdb), ("sqlite", connect_sqlite)]
)
def test_sql(lakelet, run, monkeypatch, tmp_path, name, connect):
    # The settings of a store name a server that does not exist. test_duckdb_stable.py has the rest.
    examples = blocks(GUIDES / f"{name}.md", "sql")
    examples = [each for each in examples if "aws_" not in each and ".stable." not in each]
    furnish(lakelet, examples)
    monkeypatch.chdir(tmp_path)
    connect().execute(re.sub(r"(?m)^\.load .*", "", "".join(examples))).fetchall()


def prose(page):
    """The page without its code blocks, in which a comment would pass for a heading."""
    return re.sub(r"(?ms)^```.*?^```", "", page.read_text())


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings}


def links(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose(page)):
        yield (page.parent / (path or page.name)).resolve(), anchor


def test_every_link_leads_somewhere():
    broken = [
        f"{name_of(page)}: {os.path.relpath(target, ROOT)}#{anchor}"
        for page in [*PAGES, ROOT / "CONTRIBUTING.md", ROOT / "CHANGELOG.md"]
        for target, anchor in links(page)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert broken == []


def test_the_index_links_to_every_page():
    index = DOCS / "README.md"
    listed = {target for target, _ in links(index)} | {index.resolve()}
    assert [name_of(page) for page in DOCS.glob("**/*.md") if page.resolve() not in listed] == []
