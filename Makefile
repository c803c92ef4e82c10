# Needs Python 3.11 and git. All else is fetched from PyPI and conda-forge.

PYTHON ?= $(shell command -v python3.11 || echo python3)
UV := $(shell grep -o 'uv==[0-9.]*' Dockerfile)
VENV ?= $(CURDIR)/.venv
SEEDS ?= 1 2 3 4 5
CHAOS ?= fleet command cluster
MARK ?= not slow

export PATH := $(VENV)/bin:$(CURDIR)/.uv/bin:$(PATH)
export PYTHONPATH := $(CURDIR)/hack$(if $(PYTHONPATH),:$(PYTHONPATH))

.PHONY: help venv demo test lint test-local test-cluster test-slow test-real-node conformance chaos screenshots bench bench-store bench-archive bench-replay bench-large-page bench-spill bench-export bench-changes bench-s3-servers bench-console bench-datasets bench-project bench-overview bench-operator

help: ## List the targets
	@sed -n 's/^\([a-z-]*\):.*## /\1\t/p' Makefile | expand -t 16

venv: $(VENV)/bin/crawlfleet ## Install crawlfleet and the development tools in .venv

$(VENV)/bin/crawlfleet: pyproject.toml uv.lock
	$(PYTHON) -m venv .uv
	.uv/bin/pip install --quiet --disable-pip-version-check $(UV)
	UV_PROJECT_ENVIRONMENT="$(VENV)" .uv/bin/uv sync --quiet --locked --all-extras --python .uv/bin/python
	@touch $@

demo: venv ## Crawl a demo site in a throwaway cluster
	@$(VENV)/bin/python -m demo

# The cluster's tests mostly wait, so the others run beside them. They start Python a thousand times, which is
# slow without bytecode, as where PYTHONDONTWRITEBYTECODE is set.
test: lint ## Run every check but the slow tests
	$(VENV)/bin/python -m compileall -q frontier store handover worker operator client console cli hack
	$(MAKE) --no-print-directory --jobs=2 --output-sync=target --keep-going test-local test-cluster

lint: venv ## Check format, types, import layers and the workflow
	$(VENV)/bin/ruff check
	$(VENV)/bin/ruff format --check
	$(VENV)/bin/mypy
	$(VENV)/bin/lint-imports
	"$$(python -c 'from crawlfleet_cli.programs import install; print(install("actionlint"))')/actionlint"

test-local: venv ## Run the tests that need no cluster
	$(VENV)/bin/pytest -q -n 4 --dist worksteal -m "$(MARK)" --ignore tests/cluster

test-cluster: venv ## Run the tests that need a cluster
	$(VENV)/bin/python -m testbed sh -ec '\
		pytest -q -n 3 --dist worksteal -m "($(MARK)) and not disruptive" tests/cluster; \
		pytest -q -m "($(MARK)) and disruptive" tests/cluster'

test-slow: venv ## Run the tests that make test leaves out
	$(MAKE) --no-print-directory --keep-going MARK=slow test-local test-cluster

test-real-node: venv ## Crawl on a real kubelet and containerd, in a guest that QEMU emulates
	CRAWLFLEET_CLUSTER=local $(VENV)/bin/pytest -v --durations=0 hack/realnode $(ARGS)

conformance: venv ## Run Scrapy's own tests with the add-on
	$(VENV)/bin/python -m conformance $(ARGS)

chaos: venv ## Crawl through faults, with a cluster and without, once for each of SEEDS
	for setting in $(CHAOS); do PYTHONPATH="$(CURDIR)/tests:$$PYTHONPATH" $(VENV)/bin/python -m chaos $$setting $(SEEDS) $(ARGS) || exit; done

screenshots: venv ## Take the console's pictures for the docs
	PYTHONPATH="tests:$$PYTHONPATH" $(VENV)/bin/python -m console.screenshots $(ARGS)

bench: venv ## Measure crawlfleet beside its peers
	$(VENV)/bin/python -m benchmarks $(ARGS)

bench-store: venv ## Measure what a store adds to a worker's CPU
	$(VENV)/bin/python -m benchmarks.store $(ARGS)

bench-archive: venv ## Measure what FLEET_ARCHIVE adds to the CPU a page
	$(VENV)/bin/python -m benchmarks.archive $(ARGS)

bench-replay: venv ## Measure a replay beside the crawl that made its archive
	$(VENV)/bin/python -m benchmarks.replay $(ARGS)

bench-large-page: venv ## Measure Redis's memory and longest script under the largest pages
	$(VENV)/bin/python -m benchmarks.large_page

bench-spill: venv ## Pass ten million requests through the default Redis, beside a queue that fits
	$(VENV)/bin/python -m benchmarks.spill $(ARGS)

bench-s3-servers: venv ## Try S3 servers for the part of the default store
	PYTHONPATH=$$PYTHONPATH:tests $(VENV)/bin/python -m benchmarks.s3_servers $(ARGS)

bench-export: venv ## Measure the export of a million items in each format
	$(VENV)/bin/python -m benchmarks.export $(ARGS)

bench-changes: venv ## Measure the field summary, and a diff of two runs of five million items
	$(VENV)/bin/python -m benchmarks.changes $(ARGS)

bench-console: venv ## Measure each view of the console at a large size, and what watching costs a crawl
	PYTHONPATH=$$PYTHONPATH:tests $(VENV)/bin/python -m benchmarks.console $(ARGS)
	$(if $(ARGS),,$(MAKE) bench-overview)

bench-datasets: venv ## Pass 2 GB of items through the default Redis, and count the pods of 50 ended Crawls
	$(VENV)/bin/python -m dataset_benchmark

bench-project: venv ## Deploy a project of 200 spiders, and run it five at a time while the operator is killed
	$(VENV)/bin/python -m large_project $(ARGS)

bench-overview: venv ## Measure the console's list of 2,000 Crawls, or with ARGS=local of crawls in no cluster
	PYTHONPATH="tests:$$PYTHONPATH" $(VENV)/bin/python -m console.overview_benchmark $(ARGS)

bench-operator: venv ## Measure the time to a first fetch, and the operator with 200 and 2,000 Crawls
	$(VENV)/bin/python -m operator_benchmark
	$(VENV)/bin/python -m operator_benchmark project
