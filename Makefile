PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready
LABEL_BIN := .venv-label/bin
LABEL_READY := .venv-label/.ready

.PHONY: install demo test lint benchmark chromium install-label label test-label

install: $(READY)

# torch goes first, so that no other package chooses its version.
$(READY): requirements.txt setup.cfg
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet $$(grep '^torch==' requirements.txt)
	$(BIN)/pip install --quiet --requirement requirements.txt
	$(BIN)/pip install --quiet --no-deps --editable .
	touch $@

demo: $(READY)
	$(BIN)/retina-bundles demo

test: $(READY) chromium
	$(BIN)/pytest

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

benchmark: $(READY)
	$(BIN)/python -m benchmarks

install-label: $(LABEL_READY)

# MONAI Label's declared requirements give a server that cannot start, so these are installed without theirs.
$(LABEL_READY): requirements-label.txt setup.cfg
	$(PYTHON) -m venv .venv-label
	$(LABEL_BIN)/pip install --quiet $$(grep '^torch==' requirements-label.txt)
	$(LABEL_BIN)/pip install --quiet --no-deps --requirement requirements-label.txt
	$(LABEL_BIN)/pip install --quiet --no-deps --editable .
	touch $@

label: $(LABEL_READY)
	$(LABEL_BIN)/retina-bundles label "$(or $(STUDY),$(error Name the folder of images: make label STUDY=FOLDER))" $(OPTIONS)

test-label: $(LABEL_READY)
	$(LABEL_BIN)/pytest tests/label

# The reports are tested in a browser. Where this can install one, it does.
chromium:
	@command -v chromium >/dev/null || [ "$$(id -u)" != 0 ] || ! command -v apt-get >/dev/null || \
		(apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -y -qq chromium >/dev/null)
