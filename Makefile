PYTHON ?= $(shell command -v python$(VERSION) || echo python3)
TORCH ?= torch
BIN := .venv/bin
VERSION := $(shell cat .python-version)
READY := .venv/.installed-$(VERSION)
IS_RIGHT := -c 'import sys; sys.exit(sys.version_info[:2] < tuple(map(int, "$(VERSION)".split("."))))'

BENCHMARKS ?= $(filter-out gpu,$(basename $(notdir $(wildcard nbs/benchmarks/*.ipynb))))
TABLES ?= outputs

.PHONY: demo test lab export benchmark gpu

demo: $(READY)
	$(BIN)/ehr-nb demo

# Two workers with one thread each: more threads than cores makes torch crawl.
test: $(READY)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo
	$(BIN)/python -m compileall -q ehr_nb
	PATH="$(CURDIR)/$(BIN):$$PATH" OMP_NUM_THREADS=1 $(BIN)/pytest -n 2 --dist worksteal

lab: $(READY)
	PATH="$(CURDIR)/$(BIN):$$PATH" $(BIN)/jupyter lab nbs

export: $(READY)
	$(BIN)/ruff format
	$(BIN)/nbdev-clean
	$(BIN)/nbdev-export

benchmark: $(READY)
	@test -d "$(EHR_NB_DATA)" || { echo "Set EHR_NB_DATA to the folder of open databases."; exit 2; }
	mkdir -p outputs/benchmarks $(TABLES)
	for name in $(BENCHMARKS); do \
		PATH="$(CURDIR)/$(BIN):$$PATH" papermill --cwd nbs/benchmarks \
			nbs/benchmarks/$$name.ipynb "$(CURDIR)/outputs/benchmarks/$$name.ipynb" \
			-r data "$$(realpath "$(EHR_NB_DATA)")" -r table "$(CURDIR)/$(TABLES)/$$name.csv" || exit; \
	done

gpu: $(READY)
	$(BIN)/python -c "import torch; torch.zeros(1, device='cuda')"
	$(BIN)/pytest tests -k "cuda or gpu"
	$(MAKE) benchmark BENCHMARKS="gpu speed architectures streaming sampling" TABLES=outputs/gpu

# A .venv that an older Python made, or whose Python is gone, is made anew.
# torch goes in first, so that TORCH chooses its build and no other package does.
$(READY): settings.ini setup.py
	@$(BIN)/python $(IS_RIGHT) 2>/dev/null || { \
		$(PYTHON) $(IS_RIGHT) || { echo "This needs Python $(VERSION). Name it with PYTHON=."; exit 2; }; \
		$(PYTHON) -m venv --clear .venv; }
	$(BIN)/python -m pip install --quiet $(TORCH)
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	touch $@
