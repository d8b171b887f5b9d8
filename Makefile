PYTHON ?= python3
BIN := .venv/bin

.PHONY: install run test test-recipes test-integration bench generated images offline

install: .venv/installed

.venv/installed: pyproject.toml requirements.txt
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Flawline needs Python 3.11 or newer. Select it with: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --requirement requirements.txt
	$(BIN)/pip install --no-deps --editable .
	touch $@

# DATA and RECIPE are passed as environment variables, so the shell does not interpret their values.
export DATA RECIPE
run: install
	$(BIN)/flawline run $(if $(DATA),--data "$$DATA") $(if $(RECIPE),--recipe "$$RECIPE")

test: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(BIN)/mypy
	$(BIN)/pytest --numprocesses 2 --dist loadfile -m "not slow"

test-recipes: install
	$(BIN)/pytest --numprocesses 2 -m slow

test-integration: install offline
	scripts/install_tools.sh integration
	$(MAKE) images BUILDER=buildah BASE=localhost/flawline-base OFFLINE=1 TAG=test
	$(BIN)/pytest tests/integration

.bench/peer/installed: benchmarks/peer/requirements.txt
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --requirement $<
	touch $@

bench: install .bench/peer/installed
	PATH="$(abspath $(BIN)):$$PATH" python benchmarks/side_by_side.py --data "$${DATA:?Set DATA=DIRECTORY}" \
		--size "$(SIZE)" --peer-python .bench/peer/bin/python $(if $(RECIPE),--recipe "$$RECIPE") \
		$(if $(SET),--set "$$SET") $(if $(WEIGHTS),--peer-weights "$(WEIGHTS)")

generated: install
	$(BIN)/python scripts/generate.py

# The first builder whose `info` succeeds, which excludes a docker client without a daemon.
BUILDER ?= $(shell for tool in docker podman buildah; do $$tool info >/dev/null 2>&1 && echo $$tool && break; done)
TAG ?= latest
BACKBONES ?= mobilenetv4_conv_small.e2400_r224_in1k convnext_atto.d2_in1k
BUILD = $(or $(BUILDER),$(error Install docker, podman or buildah)) build --file docker/Dockerfile \
	$(foreach name,BASE TORCH OFFLINE BACKBONES,$(if $($(name)),--build-arg '$(name)=$($(name))')) \
	$(if $(filter buildah,$(BUILDER)),--layers) $(if $(filter 1,$(OFFLINE)),--network none)

images:
	$(BUILD) --target pipeline --tag flawline:$(TAG) .
	$(BUILD) --target inference --tag flawline-inference:$(TAG) .
	$(BUILD) --target mlflow --tag flawline-mlflow:$(TAG) .

offline: install docker/offline/wheels
	for name in $(BACKBONES); do HF_HUB_DISABLE_TELEMETRY=1 $(BIN)/hf download "timm/$$name" model.safetensors --cache-dir docker/offline/backbones || exit 1; done

docker/offline/wheels: requirements.txt
	$(BIN)/pip wheel --quiet --requirement requirements.txt --wheel-dir $@
	touch $@
