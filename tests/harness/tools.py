"""Installs what the tests need in the user's cache folder.

Usage: tools.py [TOOL]... Prints each tool's folder. It runs before any package is installed, so it
uses the standard library alone.
"""

import fcntl
import hashlib
import os
import shutil
import subprocess
import sys
import tomllib
import zipfile
from collections.abc import Callable
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
MINIO = "minio-server=2025.01.20.14.49.07"
AZURITE = "azurite@3.37.0"
ACTIONLINT = "actionlint=1.7.12"
CARGO_DENY = "cargo-deny=0.19.0"
POSTGRES = "postgresql=18.6"
MYSQL = "mysql-server=9.6.0"
CBINDGEN = "cbindgen@0.29.4"
WASMTIME = "wasmtime-cli@48.0.8"
# What `wasmtime serve` and `wasmtime compile` need. The other features would double the build.
WASMTIME_FEATURES = (
    "serve,run,compile,cranelift,parallel-compilation,cache,pooling-allocator,component-model-async"
)
DENO = "deno=2.8.0"
BUN = "bun@1.5.0"
CONDA = shutil.which("micromamba") or shutil.which("mamba") or shutil.which("conda")
NEED_JDK = "Install a JDK, 17 or later (Debian: apt-get install default-jdk-headless)."


class MissingToolError(Exception):
    """Says what the user has to install."""


def built_program(name: str, variable: str, profile: str = "release") -> Path:
    program = Path(os.environ.get(variable) or ROOT / "target" / profile / name).resolve()
    if not program.is_file():
        targets = {"simulate": "simulator", "fuzz-inputs": "fuzzer", "native-write": "bench"}
        target = targets.get(name, "build")
        raise FileNotFoundError(f"{program} is missing: run `make {target}`, or set {variable}")
    return program


def built_plugin(name: str) -> Path:
    """`name` ends in `.so` for a library, also where the system's end otherwise."""
    plugin = ROOT / "target" / (name.replace(".so", ".dylib") if sys.platform == "darwin" else name)
    if not plugin.is_file():
        raise FileNotFoundError(f"{plugin} is missing: run `make plugins`")
    return plugin


def kept_in(folder: Path, recipe: str, install: Callable[[Path], None]) -> Path:
    """Installs anew unless the folder was made by this recipe. Processes take turns."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with folder.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        stamp = folder / "ready"
        if not stamp.exists() or stamp.read_text() != recipe:
            print(f"Installing {folder} for the tests", file=sys.stderr)
            shutil.rmtree(folder, ignore_errors=True)
            install(folder)
            stamp.write_text(recipe)
    return folder


def _installed(
    name: str, recipe: str, install: Callable[[Path], None], cache: Path | None = None
) -> Path:
    """Each recipe has its own folder, so that checkouts with other pins can share the cache."""
    home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    own = Path(os.environ.get("LAKELET_CACHE") or home / "lakelet").resolve() / "test-tools"
    cache = cache or own
    return kept_in(
        cache / f"{name}-{hashlib.sha256(recipe.encode()).hexdigest()[:12]}", "", install
    )


def _run(*command: str | Path, advice: str) -> None:
    try:
        subprocess.run(command, check=True, stdin=subprocess.DEVNULL, stdout=sys.stderr)
    except (OSError, subprocess.CalledProcessError) as error:
        raise MissingToolError(f"{error}\n{advice}") from None


def pinned(group: str) -> list[str]:
    return list(tomllib.loads((ROOT / "pyproject.toml").read_text())["dependency-groups"][group])


def python() -> Path:
    """A virtual environment with the packages that pyproject.toml pins."""
    pins = pinned("dev")

    def install(folder: Path) -> None:
        advice = "Install Python's venv module (Debian: apt-get install python3-venv)."
        _run(sys.executable, "-m", "venv", folder, advice=advice)
        pip = [f"{folder}/bin/pip", "install", "--quiet", "--disable-pip-version-check"]
        _run(*pip, "--no-compile", *pins, advice="Check that pip can reach its index.")

    return _installed("python", f"{sys.version} {pins}", install)


def packages(group: str, *flags: str) -> Path:
    """A folder for PYTHONPATH, with one of pyproject.toml's further groups."""
    pins = pinned(group)

    def install(folder: Path) -> None:
        pip = [f"{python()}/bin/pip", "install", "--quiet", "--disable-pip-version-check", *flags]
        _run(*pip, "--target", folder, *pins, advice="Check that pip can reach its index.")

    return _installed(f"{group}-packages", f"{sys.version_info[:2]} {pins}", install)


def duckdb_iceberg() -> Path:
    """Only the extensions' files are used, and DuckDB checks their signatures."""
    return packages("duckdb-iceberg", "--no-deps", "--only-binary=:all:")


def duckdb_oldest() -> Path:
    return packages("duckdb-oldest", "--no-deps", "--only-binary=:all:")


def duckdb_previous() -> Path:
    return packages("duckdb-previous", "--no-deps", "--only-binary=:all:")


def jars(pom: Path = ROOT / "tests/java/pom.xml") -> Path:
    """The jars that a POM lists: by default Java Paimon and those that it needs."""

    def install(folder: Path) -> None:
        advice = "Install Maven (Debian: apt-get install maven), and check that it is online."
        copy = "copy-dependencies" if "<dependencies>" in pom.read_text() else "copy"
        goal = [f"dependency:{copy}", f"-DoutputDirectory={folder}"]
        _run("mvn", "--batch-mode", "--quiet", "--file", pom, *goal, advice=advice)

    return _installed("jars", pom.read_text(), install)


def java() -> Path:
    """The classes of the Java driver."""
    sources = sorted((ROOT / "tests/java").glob("*.java"))
    libraries = jars()

    def install(folder: Path) -> None:
        flags = ["-proc:none", "-Xlint:-classfile", "--release", "17"]
        _run("javac", *flags, "-cp", libraries / "*", "-d", folder, *sources, advice=NEED_JDK)

    return _installed("java", str(libraries) + "".join(map(Path.read_text, sources)), install)


def catalogs() -> Path:
    """The classes of the driver for catalogs, with the jars of their servers beside them."""
    sources = sorted((ROOT / "tests/java/catalogs").glob("*.java"))
    servers, oracle = jars(ROOT / "tests/java/catalogs/pom.xml"), f"{java()}:{jars()}/*"

    def install(folder: Path) -> None:
        folder.mkdir()
        for jar in servers.glob("*.jar"):
            if not jar.name.endswith("-tests.jar"):
                (folder / jar.name).symlink_to(jar)
                continue
            # The rest of Paimon's test jar would register plug-ins whose classes are elsewhere.
            with zipfile.ZipFile(jar) as tests:
                tests.extractall(folder, [name for name in tests.namelist() if "/rest/" in name])
        flags = ["-proc:none", "-nowarn", "--release", "17", "-cp", f"{oracle}:{folder}:{folder}/*"]
        _run("javac", *flags, "-d", folder, *sources, advice=NEED_JDK)

    recipe = f"{servers} {oracle}" + "".join(map(Path.read_text, sources))
    return _installed("catalogs", recipe, install)


def _compiled(name: str, class_path: str = "") -> Path:
    """The classes of a folder in tests/java, with the jars of its POM beside them."""
    sources = sorted(ROOT.glob(f"tests/java/{name}/*.java"))
    libraries = jars(ROOT / f"tests/java/{name}/pom.xml")

    def install(folder: Path) -> None:
        folder.mkdir()
        for jar in libraries.glob("*.jar"):
            (folder / jar.name).symlink_to(jar)
        flags = ["-proc:none", "-nowarn", "--release", "17", "-cp", f"{class_path}{folder}/*"]
        _run("javac", *flags, "-d", folder, *sources, advice=NEED_JDK)

    return _installed(name, f"{libraries} {class_path} {[s.read_text() for s in sources]}", install)


def hdfs() -> Path:
    """What runs Hadoop's mini cluster."""
    return _compiled("hdfs", f"{java()}:{jars()}/*:")


def iceberg() -> Path:
    """What runs Iceberg's REST catalog."""
    return _compiled("iceberg")


def streams() -> Path:
    """What runs Debezium and Kafka's broker."""
    return _compiled("streams")


def _from_npm(package: str) -> Callable[[Path], None]:
    advice = "Install npm, and check that it is online."
    command = ["npm", "install", "--silent", "--no-audit", "--no-fund", "--ignore-scripts"]
    return lambda folder: _run(*command, "--prefix", folder, package, advice=advice)


def azurite() -> Path:
    """A folder whose node_modules has Microsoft's emulator of Azure Storage."""
    return _installed("azurite", AZURITE, _from_npm(AZURITE))


def _from_conda(package: str) -> Callable[[Path], None]:
    advice = f"Install micromamba or conda, which fetch {package} from conda-forge."
    command = [CONDA or "micromamba", "create", "-qy", "--override-channels", "-c", "conda-forge"]
    return lambda folder: _run(*command, "--prefix", folder, package, advice=advice)


def postgres() -> Path:
    """The programs of a recent PostgreSQL. Root must run it as another user, outside its home."""
    cache = Path("/var/cache/lakelet") if os.geteuid() == 0 else None
    return _installed("postgres", POSTGRES, _from_conda(POSTGRES), cache) / "bin"


def cargo_deny() -> Path:
    return _installed("cargo-deny", CARGO_DENY, _from_conda(CARGO_DENY)) / "bin/cargo-deny"


def actionlint() -> Path:
    return _installed("actionlint", ACTIONLINT, _from_conda(ACTIONLINT)) / "bin/actionlint"


def older_postgres() -> Path:
    """The programs of the system's PostgreSQL."""
    found = [*sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb")), shutil.which("initdb")]
    if not found[0]:
        raise MissingToolError("Install PostgreSQL (Debian: apt-get install postgresql).")
    return Path(found[0]).parent


def mysql() -> Path:
    return _installed("mysql", MYSQL, _from_conda(MYSQL)) / "bin/mysqld"


def minio() -> Path:
    """A folder with bin/minio."""

    def install(folder: Path) -> None:
        advice = (
            "Install micromamba or conda, which fetch MinIO from conda-forge, "
            "or put a `minio` server of 2025 or later on PATH."
        )
        if CONDA:
            _from_conda(MINIO)(folder)
        elif own := shutil.which("minio"):
            (folder / "bin").mkdir(parents=True)
            (folder / "bin/minio").symlink_to(own)
        else:
            raise MissingToolError(f"The S3 tests need MinIO. {advice}")

    return _installed("minio", MINIO, install)


def _from_crates(crate: str, *flags: str) -> Callable[[Path], None]:
    def install(folder: Path) -> None:
        places = ["--target-dir", f"{folder}/build", "--root", str(folder)]
        command = ["cargo", "install", "--quiet", "--locked", *flags, *places, crate]
        _run(*command, advice="Is cargo online?")
        shutil.rmtree(folder / "build")

    return install


def cbindgen() -> Path:
    """A folder with bin/cbindgen. Without optimisation it builds in a fraction of the time."""
    return _installed("cbindgen", CBINDGEN, _from_crates(CBINDGEN, "--debug"))


def wasmtime() -> Path:
    """The command as its makers publish it."""
    install = _from_crates(WASMTIME, "--no-default-features", "--features", WASMTIME_FEATURES)
    return _installed("wasmtime", WASMTIME + WASMTIME_FEATURES, install) / "bin/wasmtime"


def deno() -> Path:
    return _installed("deno", DENO, _from_conda(DENO)) / "bin/deno"


def bun() -> Path:
    """Its makers' build. That of conda-forge crashes whenever a worker thread ends."""
    packages = _installed("bun", BUN, _from_npm(BUN)) / "node_modules/@oven"
    return min(packages.iterdir()) / "bin/bun"


def _of_the_system(program: str, packages: str) -> Path:
    found = shutil.which(program, path=f"{os.environ['PATH']}:/usr/sbin")
    if not found:
        raise MissingToolError(f"Install {program} (Debian: apt-get install {packages}).")
    return Path(found)


def mariadb() -> Path:
    return _of_the_system("mariadbd", "mariadb-server-core")


def chromium() -> Path:
    return _of_the_system("chromium", "chromium")


def syslog_ng() -> Path:
    return _of_the_system("syslog-ng", "syslog-ng-core syslog-ng-mod-http")


if __name__ == "__main__":
    TOOLS = [python, duckdb_iceberg, java, catalogs, hdfs, azurite, minio]
    TOOLS += [duckdb_oldest, duckdb_previous]
    TOOLS += [postgres, older_postgres, mysql, mariadb, streams, iceberg]
    TOOLS += [deno, bun, chromium, syslog_ng, wasmtime]
    FOR_TESTS = {tool.__name__: tool for tool in TOOLS}
    FOR_LINTS = {tool.__name__: tool for tool in (cbindgen, cargo_deny, actionlint)}
    try:
        for wanted in sys.argv[1:] or FOR_TESTS:
            print((FOR_TESTS | FOR_LINTS)[wanted]())
    except MissingToolError as missing:
        sys.exit(str(missing))
