# make demo   install into .venv and run the whole job on a simulated radio
# make test   install and run the tests; those that need a missing tool or extra skip, with the reason
# make lint   ruff, mypy and the import directions
# make check-hardware    what is too heavy for make test: proofs, every number of lanes, FuseSoC, a second yosys
# make check-platforms   the same for software: GNU Radio, Windows under Wine, and AVX-512 through SIMDe
# make check-heavy       both of those
# make check-exports     real ONNX exports from PyTorch and tf2onnx, against ONNX Runtime
# make pytorch-example DATA=FOLDER   docs/pytorch.md, on an OpenDPD capture

PYTHON ?= python3
BIN = .venv/bin
NEW_YOSYS ?= .venv/new-yosys/bin

# Compiling every module is most of an install. The demo compiles the few that it imports, and keeps them.
.venv/with-hls: PIP_OPTIONS = --no-compile

demo: .venv/with-hls
	PYTHONDONTWRITEBYTECODE= $(BIN)/fdgen demo

test: .venv/with-hls .venv/with-test
	$(BIN)/python -m compileall -qq -j 0 .venv/lib || true
	$(BIN)/pytest -n auto --dist worksteal

lint: .venv/with-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

check-heavy: check-hardware check-platforms

check-hardware: .venv/with-test .venv/with-hardware $(NEW_YOSYS)/yosys
	PATH="$(abspath $(BIN)):$$PATH" NEW_YOSYS="$(NEW_YOSYS)" $(BIN)/pytest tests/core/heavy_checks.py

# Needs Debian's gnuradio, gcc-mingw-w64-x86-64-win32, wine, wine64 and libsimde-dev.
check-platforms: .venv/with-test
	$(BIN)/pytest tests/heavy/check_gnuradio.py tests/heavy/check_windows.py tests/heavy/check_avx512.py

check-exports: .venv/with-torch .venv/with-test .venv/with-train
	$(BIN)/pip install --quiet --no-deps tf2onnx==1.17.0
	$(BIN)/python benchmarks/onnx_exports.py

pytorch-example: .venv/with-torch .venv/with-hls
	mkdir -p build
	$(BIN)/python examples/pytorch_canceller.py "$(DATA)/train_input.csv" "$(DATA)/train_output.csv" build/gru.onnx
	$(BIN)/fdgen cost build/gru.onnx --linear-taps 13
	$(BIN)/fdgen generate build/gru.onnx --tx "$(DATA)/train_input.csv" --rx "$(DATA)/train_output.csv" -o build/gru
	$(BIN)/fdgen verify build/gru --tx "$(DATA)/test_input.csv" --rx "$(DATA)/test_output.csv"

.venv/new-yosys/bin/yosys:
	micromamba create -y -p $(CURDIR)/.venv/new-yosys -c conda-forge yosys=0.69

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/with-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet $(PIP_OPTIONS) --editable ".[$*]"
	touch $@

.PHONY: demo test lint check-heavy check-hardware check-platforms check-exports pytorch-example
.NOTPARALLEL:
