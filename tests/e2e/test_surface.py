"""No name that the manual has shown changes or goes. tests/surface lists them.

With LAKELET_RECORD=1, the names that the manual has gained are added to the lists. Nothing is ever
taken from them. The Rust library has its own test.
"""

import inspect
import os
import re
import subprocess
import typing

import apsw
import duckdb
import pytest

from harness.databases import connect_duckdb, connect_sqlite
from harness.python_host import package
from harness.tools import ROOT


def declarations(text):
    """Each statement of a C-like language, under the names of the blocks that hold it."""
    blocks, text = [], re.sub(r"//.*|/\*.*\*/|(?m:^#.*)|use \w+\.\{.*?\};", "", text)
    for words, end in re.findall(r"([^{};]*)([{};])", text):
        words = " ".join(words.split())
        if words and end != "{":
            yield " > ".join([*blocks, words])
        blocks = [*blocks, words] if end == "{" else blocks[:-1] if end == "}" else blocks


def wit(_):
    for file in sorted(ROOT.glob("wit/*.wit")):
        yield from declarations(file.read_text())


def c(_):
    for line in declarations((ROOT / "host/c/include/lakelet.h").read_text()):
        if line.startswith("struct Arrow"):
            continue
        # An enum may grow.
        yield from line.rstrip(",").split(", ") if line.startswith("typedef enum") else [line]


def command(lakelet, *words):
    text = lakelet.run(*words, "--help").stdout.split("Examples:")[0]
    for short, flag in re.findall(r"(?m)^ +(-\w, )?(--[\w-]+)", text):
        yield from (" ".join([*words, each]) for each in (flag, short[:2]) if each)
    for block in re.findall(r"Commands:\n(.*?)\n\n", text, re.S):
        for word in set(re.findall(r"(?m)^  (\w[\w-]*)", block)) - {"help"}:
            yield from command(lakelet, *words, word)


def members(path, value):
    if isinstance(value, dict) and not path.endswith((".options", ".partition")):
        for name, member in value.items():
            yield from members(f"{path}.{name}", member)
    elif isinstance(value, list) and value:
        yield from members(f"{path}[]", value[0])
    else:
        yield f"{path}: {type(value).__name__}"


def reports(lakelet):
    (lakelet.folder / "a.csv").write_text("id,v\n1,a\n")
    steps = """
        create t --like=a.csv --primary-key=id -obucket=1; write t a.csv; prepare t a.csv --out=0
        commit t 0; abort t 0; alter t set a=b; show t --commit-user=u; log t; files t; verify t
        compact t --full; rescale t --buckets=2; tag create t x; tag list t
        branch create t y --tag=x
        branch list t; branch delete t y; truncate t; rollback t --tag=x; tag delete t x
        expire t --keep=1; clean t; backup t b; restore b r; stage in a.csv; ingest t in
        create m --like=a.csv; merge m a.csv --on=id; database create d --catalog=w
        database list --catalog=w; table list d --catalog=w; database drop d --catalog=w
    """
    for words in map(str.split, re.split(r"[;\n]", steps.strip())):
        name = " ".join(words[: 2 if words[0] in ("tag", "branch", "database", "table") else 1])
        yield from members(name, lakelet.json(*words))
    busy = ["-obucket=1", "-onum-sorted-run.compaction-trigger=2"]
    busy += [f"-osnapshot.num-retained.{bound}=1" for bound in ("min", "max")]
    for _ in range(4):
        report = lakelet.json("write", "busy", "a.csv", "--create", "--primary-key=id", *busy)
        for name in "compaction", "expiry":
            yield from members(f"write.{name}", report[name]) if report[name] else ()
    yield from members("error", lakelet.error("show", "absent"))


def parameters(name, function):
    yield name
    for form in typing.get_overloads(function) or [function]:
        yield from parameters_of_form(name, form)


def parameters_of_form(name, function):
    for place, each in enumerate(inspect.signature(function).parameters.values()):
        if each.kind == each.VAR_KEYWORD and (groups := typing.get_args(each.annotation)):
            yield from (f"{name}({key}=)" for key in groups[0].__annotations__)
        elif each.name != "self":
            position = "" if each.kind == each.KEYWORD_ONLY else f"{place}: "
            yield f"{name}({position}{each.name}{'' if each.default is each.empty else '='})"


def python(_):
    package()
    root = __import__("lakelet.spark")
    for module in root, root.spark:
        for name in module.__all__:
            yield (path := f"{module.__name__}.{name}")
            if inspect.isfunction(value := getattr(module, name)):
                yield from parameters(path, value)
            elif inspect.isclass(value) and value.__module__.startswith("lakelet"):
                for member, method in inspect.getmembers(value):
                    # Users get these from a table.
                    is_made_by_users = value not in (root.Scan, root.Writer)
                    if member.startswith("_") and not (member == "__init__" and is_made_by_users):
                        continue
                    if inspect.isfunction(method) or inspect.ismethod(method):
                        yield from parameters(f"{path}.{member}", method)
                    elif not any(hasattr(base, member) for base in (Exception, *value.__bases__)):
                        yield f"{path}.{member}"


def javascript(_):
    return subprocess.check_output(["node", ROOT / "tests/js/surface.js"], text=True).splitlines()


def listed_in_refusal(database, statement):
    """A wrong name is answered with the right ones."""
    with pytest.raises((duckdb.Error, apsw.Error)) as refusal:
        database.execute(statement).fetchall()
    known = re.search(r"(?:takes|calls are) (.*)", str(refusal.value))
    assert known, refusal.value
    return re.split(r", | and ", known[1].partition(". ")[0])


def sql(lakelet):
    lakelet.run("create", table := lakelet.folder / "t", "--schema=id INT")
    for label, connect, statement in [
        (
            "DuckDB COPY",
            connect_duckdb,
            f"COPY (SELECT 1) TO 'paimon:{table}' (FORMAT paimon, X 1)",
        ),
        ("SQLite lakelet", connect_sqlite, f"CREATE VIRTUAL TABLE t USING lakelet('{table}', x=1)"),
        ("lakelet_call", connect_sqlite, f"SELECT lakelet_call('{table}', 'x')"),
    ]:
        yield from (f"{label} {name}" for name in listed_in_refusal(connect(), statement))
    functions = "SELECT function_name, unnest(parameters) FROM duckdb_functions()"
    settings = "SELECT name, 'setting' FROM duckdb_settings()"
    for name, part in connect_duckdb().execute(f"{functions} UNION ALL {settings}").fetchall():
        if name.startswith("lakelet"):
            yield f"DuckDB {name} {part}"
    listed = "SELECT name FROM pragma_function_list UNION SELECT name FROM pragma_module_list"
    yield from (
        f"SQLite {name}" for (name,) in connect_sqlite().execute(listed) if "lakelet" in name
    )


# The manual gives these files as the reference of their interfaces.
SHOWN_WHOLE = (wit, c)
HOST_GUIDES = {
    python: ["python", "spark"],
    javascript: ["javascript", "edge"],
    sql: ["duckdb", "sqlite", "c"],
    None: ["rust"],
}
# The reference also names calls and reports in headings of one word.
CODE = r"(?sm)```.*?```|`[^`]+`|^### \S+$"
# What a line says that a program never spells: a type, or the name of a parameter that has a place.
UNNAMED = r"\(\d+: \w+=?\)|: .*"
LABELS = {"duckdb", "sqlite", "setting", "node", "workerd", "exports", "init"}


def words_of(code):
    """A setting is one name, however a language spells it."""
    return {re.sub("[-_]", "", word).lower() for word in re.findall(r"[A-Za-z][\w-]*", code)}


def manual_for(surface):
    """The users' pages, without the guides of other hosts."""
    foreign = {name for host, names in HOST_GUIDES.items() if host is not surface for name in names}
    guides = [page for page in ROOT.glob("docs/guides/*.md") if page.stem not in foreign]
    pages = [
        ROOT / "README.md",
        *ROOT.glob("docs/*.md"),
        *ROOT.glob("docs/reference/*.md"),
        *guides,
    ]
    return [page.read_text() for page in pages]


def shown(surface, names):
    """Those whose words all stand in the manual's code. Others may change freely."""
    if surface in SHOWN_WHOLE:
        return names
    code = " ".join(each for page in manual_for(surface) for each in re.findall(CODE, page))
    # `compact.memory` is one word in Python and JavaScript.
    known = words_of(code) | words_of(code.replace(".", "_")) | LABELS
    return {name for name in names if words_of(re.sub(UNNAMED, "", name)) <= known}


@pytest.mark.parametrize("surface", [wit, c, command, reports, python, javascript, sql])
def test_every_released_name_stands(lakelet, surface):
    file = ROOT / f"tests/surface/{surface.__name__}.txt"
    released, present = set(file.read_text().splitlines()), set(surface(lakelet))
    assert sorted(released - present) == [], "these would break their users"
    added = sorted(shown(surface, present) - released)
    if surface is wit and released:
        imports = ("interface storage", "interface runtime", "world lakelet > import")
        assert [line for line in added if line.startswith(imports)] == [], "hosts lack these"
    if os.environ.get("LAKELET_RECORD"):
        file.write_text("".join(f"{line}\n" for line in sorted([*released, *added])))
    else:
        assert added == [], "record these with LAKELET_RECORD=1"
