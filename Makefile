PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed
# A test that hangs shows where, and ends.
PYTEST := $(BIN)/pytest -o faulthandler_timeout=600 -o faulthandler_exit_on_timeout=true \
	--numprocesses auto --maxprocesses 4 --dist loadfile --no-loadscope-reorder
LOOPBACK_ONLY := unshare --map-root-user --net sh -c 'ip link set lo up && exec "$$@"' --
MLFLOW := .cache/mlflow/bin/mlflow

.PHONY: demo quick test system frameworks clients beside collector sealing faults reviewing dashboards lint install constraints kafka bench bench-gateway

## Load the synthetic week into ./.toolwitness-demo, and host the review pages on it until Ctrl-C.
demo: $(INSTALLED)
	$(BIN)/toolwitness demo --serve

## Lint, types, and the tests that need no store or server, in under two minutes.
quick: lint
	$(BIN)/pytest --quiet --numprocesses auto --maxprocesses 4 -m "not system and not store and not slow"

## Lint, types, and every test that needs no server, browser, wheel or demo week.
test: lint
	$(PYTEST) -m "not system and not slow"

## The tests with real servers, Chromium, built wheels and the demo week. CI runs this after `test`.
system: $(INSTALLED)
	$(PYTEST) -m "system and not slow"

## Real agent frameworks, each installed apart, against the mock provider and `serve`.
frameworks: $(INSTALLED)
	$(BIN)/pytest tests/frameworks -m slow

## The official SDKs, the frameworks' agents, Claude Code, Codex and Gemini CLI, through the gateway. It needs Linux,
## Node, Go and, for llama.cpp, micromamba. They run where there is no network but loopback.
clients: $(INSTALLED)
	$(BIN)/python -m tests.clients.programs
	$(LOOPBACK_ONLY) $(PYTEST) tests/clients -m slow

## Both packages beside the latest release of five agent frameworks, and the whole product at its lower bounds.
beside: $(INSTALLED)
	$(BIN)/pytest tests/system/test_beside.py -m slow

## A real OpenTelemetry Collector in front of `serve` and of Kafka. It needs Go, and its first build takes minutes.
collector: $(INSTALLED)
	$(BIN)/pytest tests/collector -m slow

## Sealers that crash and race, and Go's sumdb packages on our keys, checkpoints and proofs. It needs Go.
sealing: $(INSTALLED)
	$(BIN)/pytest tests/sealing -m slow

## Kills, freezes and rebalances on Apache Kafka under load, compared with a quiet run: make faults FAULTS=200 SEED=1
FAULTS ?= 200
SEED ?= 1
faults: $(INSTALLED)
	TOOLWITNESS_TEST_FAULTS=$(FAULTS) TOOLWITNESS_TEST_SEED=$(SEED) $(BIN)/pytest tests/system/test_fault_run.py -m slow -s

## The review pages in Chromium, behind a TLS proxy: with Kafka, two workers and two `serve`, and with a real OpenID
## provider. It needs openssl, curl and Node.
reviewing: $(INSTALLED)
	$(BIN)/pytest tests/system/test_reviewing_at_scale.py tests/system/test_single_sign_on.py -m slow

## The dashboards in the strict decoder of Grafana's Go SDK, and their queries over ClickHouse's native port. It needs Go.
dashboards: $(INSTALLED)
	$(BIN)/pytest tests/dashboards -m slow

lint: $(INSTALLED)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

## Run Apache Kafka on 127.0.0.1:9092 until Ctrl-C. It needs Java 17 and Maven.
kafka:
	$(PYTHON) infra/kafka/broker.py

install: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "toolwitness needs Python 3.11 or newer: make PYTHON=/path/to/python")'
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable '.[dev]'
	$(BIN)/python -m compileall -q pipeline
	touch $@

## Pin the versions that .venv holds now.
constraints:
	$(BIN)/python -m pip list --format=freeze --exclude-editable --exclude pip --exclude setuptools > constraints.txt

## Every benchmark, in about 30 minutes, on Linux. The acceptance suite beside the repository supplies two of the loads.
bench: $(INSTALLED)
	for name in histories long_runs importing streaming pages panels recording fitting limits outage_memory search masking sealing projects neighbours; do \
		echo "== $$name"; $(BIN)/python -m tests.benchmarks.$$name || exit; \
	done
	$(MAKE) bench-gateway
	if [ -d ../shared ]; then \
		PATH="$$PWD/$(BIN):$$PATH" ../shared/acceptance/run speed long-check long-runs; \
		$(MAKE) $(MLFLOW) && $(BIN)/python -m tests.benchmarks.spans ../shared/acceptance/otlp_load.py $(MLFLOW); \
	else \
		echo "Skipped, for want of ../shared: the import of 300,000 events, and OTLP beside MLflow."; \
	fi

## The gateway beside Portkey's and LiteLLM's, where there is no network but loopback. It needs Linux and Node.
bench-gateway: $(INSTALLED)
	$(BIN)/python -m tests.benchmarks.gateway install
	$(LOOPBACK_ONLY) $(BIN)/python -m tests.benchmarks.gateway

# The peer of one benchmark, installed apart.
$(MLFLOW):
	$(PYTHON) -m venv .cache/mlflow
	.cache/mlflow/bin/python -m pip install --quiet --disable-pip-version-check 'mlflow==3.18.*'
