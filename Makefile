PYTHON ?= python3
VENVS := .venvs
UI := plugins/web/ui
# An editable install in strict mode starts as fast as a regular one. It lists the files that it
# saw, so it is made again each time; that takes a few seconds.
install = test -x $(VENVS)/$1/bin/pip || $(PYTHON) -m venv $(VENVS)/$1; \
	$(VENVS)/$1/bin/pip install --quiet $3 --editable '.[$2]' --config-settings editable_mode=strict

# The tests start thousands of processes, each of which would compile the engine anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test bench

demo:
	$(call install,demo,examples)
	cd examples/digits && $(CURDIR)/$(VENVS)/demo/bin/fluksio sweep digits \
		--param lr=0.003,0.03,0.3 --param hidden=16,64 --wait
	@test ! -t 1 || (cd examples/digits && exec $(CURDIR)/$(VENVS)/demo/bin/fluksio serve)

# The tests of a file share an engine, so they stay together and in order. Many of them wait,
# and it takes three at a time to keep two cores busy.
test:
	$(call install,test,dev,--no-compile)
	$(VENVS)/test/bin/ruff format --check .
	$(VENVS)/test/bin/ruff check .
	$(VENVS)/test/bin/mypy
	$(VENVS)/test/bin/lint-imports
	cd $(UI) && npm install --no-save --ignore-scripts --no-audit --no-fund && npm run check
	$(VENVS)/test/bin/pytest --numprocesses 3 --dist loadfile --no-loadscope-reorder

# The peer needs Python 3.12: make bench PYTHON=python3.12
bench:
	$(call install,bench,bench)
	$(VENVS)/bench/bin/python -m bench
