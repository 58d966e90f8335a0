# Needs only Python 3.14 or later, Rust and make. Everything is installed into .venv.
PYTHON ?= python3
# This path is relative, so that the folder's own path may have spaces.
BIN := .venv/bin
RUST := Cargo.toml Cargo.lock $(shell find src -name '*.rs')

export VIRTUAL_ENV := $(CURDIR)/.venv
export PYO3_PYTHON := $(VIRTUAL_ENV)/bin/python
# Small matrices gain nothing from BLAS threads, and the benchmarks are for one core.
export OPENBLAS_NUM_THREADS := 1

.PHONY: run test test-rust test-arm lint site bench calibration

run: .venv/built .venv/with-extras
	$(BIN)/itemcount paper
	@echo
	$(BIN)/itemcount analyze examples/survey.csv --answer q5 --treated arm --population region

test: test-rust .venv/built .venv/with-extras .venv/with-test
	$(BIN)/pytest -q -n auto --dist worksteal

test-rust:
	cargo test --locked

# Needs the Debian packages qemu-user, gcc-aarch64-linux-gnu and libc6-dev-arm64-cross, and
# `rustup target add aarch64-unknown-linux-gnu`.
ARM := --target aarch64-unknown-linux-gnu
SEEDED := print_seeded -- --ignored --nocapture --test-threads 1
test-arm: export CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER := aarch64-linux-gnu-gcc
test-arm: export CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUNNER := qemu-aarch64 -L /usr/aarch64-linux-gnu
test-arm:
	cargo test --locked $(ARM)
	cargo test --locked $(ARM) $(SEEDED) > target/arm.log
	cargo test --locked $(SEEDED) > target/x86.log
	for log in arm x86; do grep -o 'seeded: .*' target/$$log.log > target/$$log.txt || exit 1; done
	diff target/arm.txt target/x86.txt

lint: .venv/built .venv/with-extras .venv/with-test .venv/with-lint
	cargo fmt --check
	cargo clippy --locked --all-targets -- -D warnings
	cargo clippy --locked --all-targets --features python -- -D warnings
	$(BIN)/ruff format --check
	$(BIN)/ruff check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

# Any warning, such as a broken link, fails the build.
site: .venv/built .venv/with-extras .venv/with-docs
	$(BIN)/sphinx-build -q --fail-on-warning --fresh-env docs build/site

bench: .venv/built .venv/with-extras .venv/with-test .venv/bench
	PYTHONPATH="$(VIRTUAL_ENV)/bench" $(BIN)/python benches/speed.py $(ONLY)

calibration: .venv/built .venv/with-extras
	PYTHONPATH=tests $(BIN)/python benches/calibration.py $(ONLY)

.venv/tools: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install -q 'maturin>=1.17,<2'
	@touch $@

.venv/built: .venv/tools $(RUST)
	$(BIN)/maturin develop --release --locked > /dev/null
	@touch $@

.venv/with-extras: .venv/tools | .venv/built
	$(BIN)/maturin develop -q --release --locked --extras all > /dev/null
	@touch $@

# Numba needs an older NumPy, so the benchmarks' libraries are kept apart from the others.
.venv/bench: .venv/tools
	$(BIN)/python -m pip install -q --upgrade --target $@ --group bench
	@touch $@

.venv/with-%: .venv/tools
	$(BIN)/python -m pip install -q --group $*
	@touch $@
