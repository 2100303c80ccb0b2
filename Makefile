# Each target does its own set-up, or says what to install. docs/internals/testing.md describes them.

SEEDS ?= 1000
SCALE ?= 1
PORT ?= 8787
PG_CONFIG ?= pg_config
R2_FOLDER ?= warehouse/r2
HISTORY ?= 1000

export CARGO_TARGET_DIR := $(CURDIR)/target
export LAKELET_COMPONENT := $(CURDIR)/target/lakelet.wasm
# The SQLite extension calls the SQLite that loads it, so libsqlite3-sys must not link one.
export SQLITE3_NO_PKG_CONFIG := 1

# One profile and one set of features for every command, so that each crate compiles once.
WORKSPACE := --release --workspace --locked
# What runs the guest natively, with overflow checks and debug assertions, and needs no component.
NATIVE := lakelet-contract lakelet-guest lakelet-kernels lakelet-simulator lakelet-fuzz
CHECKED := --profile checked --locked $(NATIVE:%=--package %)
# Only the benchmark needs a native release build of the guest, which takes minutes.
HOSTS := $(WORKSPACE) $(NATIVE:%=--exclude %)
# The second is not in Cargo.toml, since builds with fewer features would trip it.
LINTS := -D warnings -D unused-crate-dependencies
WASM_CLIPPY = bash -c 'source scripts/wasm-toolchain && cargo clippy "$$@"' clippy \
	--locked --lib --target wasm32-unknown-unknown --target-dir target/wasm

.PHONY: build component precompiled demo test test-rust test-examples test-e2e test-cases test-tools \
	lint lint-rust lint-python bench bench-upserts bench-upkeep simulate rust
.PHONY: dependencies dist test-install fuzz wheel plugins header lint-header bench-plugins
.PHONY: vortex-component test-vortex js edge http browser test-http test-js lint-js bench-edge node
.PHONY: postgres postgres-extensions lint-postgres test-postgres bench-postgres
.PHONY: lint-dependencies lint-workflows check-programs host-tests fuzzer rogue-component
.PHONY: check contract simulator quick quick-plugins try
.NOTPARALLEL:

# The daily loop. `check` needs no component, and `try` runs end-to-end tests on the quick one.
check: rust
	cargo test $(CHECKED) --no-fail-fast

check-programs: rust
	cargo test $(CHECKED) --no-run

simulator: rust
	cargo build $(CHECKED) --bins --examples

quick quick-plugins: export LAKELET_PROFILE := component-quick
quick: component
	cargo build $(WORKSPACE) --config .cargo/quick.toml --bin lakelet --examples

quick-plugins: component
	cargo build $(HOSTS) --config .cargo/quick.toml --lib --bin lakelet --examples
	scripts/package-plugins

try: quick
	tests/run pytest $(or $(TESTS),$(error Name the tests, as in TESTS='tests/e2e/test_types.py -k decimal'))

# With --examples, cargo picks the same features as for the tests.
build: precompiled
	cargo build $(WORKSPACE) --bin lakelet --examples

# All that the host's build can do without the component. Only embedding it fails.
dependencies: rust
	LAKELET_COMPONENT=target/none cargo build $(HOSTS) --lib --examples --keep-going --quiet 2>/dev/null || true

component: rust
	scripts/build-component lakelet-guest $(LAKELET_COMPONENT)

precompiled: component
	cargo build $(WORKSPACE) --example precompile
	target/release/examples/precompile $(LAKELET_COMPONENT)

plugins: precompiled
	cargo build $(HOSTS) --lib --bin lakelet --examples
	scripts/package-plugins

postgres: precompiled
	scripts/build-postgres $(PG_CONFIG) install --release --locked --package lakelet-postgres

TOOL = $$(tests/run python tests/harness/tools.py $(1))/pg_config

# For the two servers of the tests, from the crates that the other hosts have compiled.
postgres-extensions: precompiled
	scripts/build-postgres "$(call TOOL,older_postgres)" build $(HOSTS) --lib --examples
	scripts/build-postgres "$(call TOOL,postgres)" build $(HOSTS) --lib --examples

wheel: plugins
	tests/run python -m harness.python_package

dist: wheel js http
	scripts/dist

CBINDGEN = "$$(tests/run python tests/harness/tools.py cbindgen)/bin/cbindgen" --quiet \
	--config host/c/cbindgen.toml --output host/c/include/lakelet.h host/c/src/lib.rs

header:
	$(CBINDGEN)

# Writes the hosts' types, the operations' functions and docs/reference/settings.md. `check` fails while they are out of date.
contract: rust
	LAKELET_RECORD=1 cargo test --profile checked --locked --package lakelet-contract

http: component
	scripts/build-component lakelet-s3 target/lakelet-s3.wasm
	scripts/build-component lakelet-http-front target/tmp/lakelet-http-front.wasm
	scripts/compose-http

rogue-component: rust
	scripts/build-component rogue-guest target/tmp/rogue-guest.wasm

vortex-component: rust
	LAKELET_PROFILE=component-vortex scripts/build-component lakelet-guest target/lakelet-vortex.wasm --features vortex

js: component node_modules/.package-lock.json
	npm run --silent --workspace lakelet build

node_modules/.package-lock.json: package-lock.json | node
	npm ci --no-audit --no-fund --no-update-notifier

edge: js
	exec node examples/edge/serve.js "$(PORT)" "$(R2_FOLDER)"

browser: js
	exec npx --no vite examples/browser --port "$(PORT)"

demo: build
	examples/demo/run

test: test-tools check test-rust test-js test-examples test-e2e test-postgres

test-tools: node_modules/.package-lock.json
	tests/run python tests/harness/tools.py

# The conformance suite finds the library's tests of a store through this list of programs.
host-tests: build
	cargo test $(HOSTS) --no-run --message-format json-render-diagnostics >target/host-tests.json

fuzzer: build
	cargo build $(HOSTS) --bin fuzz-inputs --examples

test-rust: build
	cargo test $(HOSTS) --no-fail-fast

test-js: js
	npm test --silent --workspace lakelet

test-examples: build
	rm -rf target/example-warehouse
	examples/demo/run target/example-warehouse
	target/release/examples/orders

# Tests often wait for a server, so one more process than cores keeps those busy.
test-e2e: build js http plugins postgres-extensions simulator host-tests fuzzer
	tests/run pytest --numprocesses $$(($$(getconf _NPROCESSORS_ONLN) + 1)) --maxprocesses 4 --dist loadgroup tests/e2e tests/conformance

# The HTTP service alone, under the `wasmtime` command and in workerd.
test-http: build js http
	tests/run pytest tests/conformance/test_service.py tests/e2e/test_http.py

test-install: dist
	tests/run pytest tests/install

test-vortex: build vortex-component
	tests/run pytest tests/vortex
	$(WASM_CLIPPY) --package lakelet-guest --features vortex --profile component-vortex -- -D warnings

test-postgres: build rogue-component postgres-extensions
	tests/run pytest --numprocesses 2 tests/postgres

test-cases: build
	tests/run pytest tests/cases

lint: lint-python lint-js lint-rust lint-postgres lint-header lint-dependencies lint-workflows

lint-dependencies:
	"$$(tests/run python tests/harness/tools.py cargo_deny)" --locked --log-level error check licenses bans sources

lint-workflows:
	"$$(tests/run python tests/harness/tools.py actionlint)"

lint-header:
	$(CBINDGEN) --verify || { echo "The C header was out of date: run 'make header' and commit it" >&2; exit 1; }

lint-postgres: component
	scripts/build-postgres "$(call TOOL,older_postgres)" clippy $(WORKSPACE) --all-targets -- $(LINTS)
	scripts/build-postgres "$(call TOOL,postgres)" clippy $(WORKSPACE) --all-targets -- $(LINTS)

lint-js: js
	npm run --silent lint

lint-python:
	tests/run ruff check
	tests/run ruff format --check
	tests/run mypy

# The guests' bindings are compiled for wasm alone, so they get a second pass.
lint-rust: component
	@cargo fmt --version >/dev/null && cargo clippy --version >/dev/null || \
		{ echo "Install the linters: rustup component add rustfmt clippy" >&2; exit 1; }
	cargo fmt --all --check
	cargo clippy $(WORKSPACE) --all-targets -- $(LINTS)
	$(WASM_CLIPPY) --package lakelet-guest --package rogue-guest --package lakelet-s3 --package lakelet-http-front \
		--profile component -- $(LINTS)

BENCH_FLAGS = --scale $(SCALE) $(if $(REPEATS),--repeats $(REPEATS))

bench: plugins js http
	cargo build $(WORKSPACE) --bin native-write --examples
	tests/run python -m bench $(BENCH_FLAGS) $(if $(ONLY),--only $(ONLY))

bench-upserts: build
	tests/run python -m bench.upserts $(BENCH_FLAGS)

bench-upkeep: build wheel
	tests/run python -m bench.upkeep $(BENCH_FLAGS)

bench-plugins: plugins
	tests/run python -m bench.plugins $(BENCH_FLAGS)

bench-postgres: build postgres-extensions
	tests/run python -m bench.postgres $(BENCH_FLAGS)

bench-edge: js
	node tests/js/measure.js $(HISTORY)

simulate: simulator
	target/checked/simulate --seeds $(SEEDS)
	target/checked/simulate --seeds $(SEEDS) --scenario job
	target/checked/simulate --seeds $(SEEDS) --scenario statements
	target/checked/simulate --seeds $(SEEDS) --scenario ingest
	target/checked/simulate --seeds $(SEEDS) --scenario backup

fuzz: export LAKELET_FUZZ_SEEDS := $(SEEDS)
fuzz: fuzzer
	cargo test $(CHECKED) --test seeds
	tests/run pytest tests/e2e/test_fuzz.py

rust:
	@command -v cargo >/dev/null || \
		{ echo "Install Rust 1.95 or later: https://rustup.rs" >&2; exit 1; }
	@command -v cc >/dev/null && command -v c++ >/dev/null && command -v perl >/dev/null || \
		{ echo "Install compilers for C and C++, and Perl (Debian: apt-get install build-essential)" >&2; exit 1; }

node:
	@node -e 'process.exit(+(process.versions.node.localeCompare("20.19", "en", {numeric: true}) < 0))' 2>/dev/null && command -v npm >/dev/null || \
		{ echo "Install Node.js 20.19 or later, and npm (Debian: apt-get install nodejs npm)" >&2; exit 1; }
