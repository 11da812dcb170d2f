PYTHON ?= python3
TORCH_CPU_INDEX ?= https://download.pytorch.org/whl/cpu
BIN := .venv/bin
PYTEST := $(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder -rs
COMMANDS := pipeline teacher student evaluate play export rehearse search reproduce report config runs ui clean check nightly promote

comma := ,
space := $() $()
SETTINGS = $(if $(PROFILE),profile=$(PROFILE)) $(if $(STAGE),stage=$(STAGE)) $(if $(STORAGE),'storage=$(STORAGE)') \
	$(if $(SEEDS),'seeds=[$(subst $(space),$(comma),$(strip $(subst $(comma),$(space),$(SEEDS))))]') $(ARGS)

.PHONY: help $(COMMANDS) demo results animation bench test test-all test-cluster lint docs

define HELP
Each target installs what it needs into .venv first.

  make pipeline      train a teacher and a student, and print their success rates
  make teacher       train the teacher; STAGE=bridge stops after that stage
  make student       train the student, and first its teacher if that is missing
  make evaluate      score a policy, such as ARGS="policy=latest condition=dr"
  make demo          save a video of the shipped student
  make runs          list the experiments
  make ui            compare them in MLflow
  make clean         free the disk of shards and spare checkpoints; policies and results stay
  make config        print the settings, such as ARGS=teacher.reward
  make test          run the quick tests; test-all and test-cluster run the rest
  make lint          run ruff, import-linter and mypy
  make docs          write docs/settings.md
  make results       write docs/results.md from the latest reproduction
  make animation     write the README's docs/grasp.gif
  make bench         time aerograsp beside other libraries

The other commands are targets too: play, export, rehearse, search, reproduce, report, check, nightly, promote.
Every command takes PROFILE=smoke, STORAGE=s3://BUCKET and ARGS="key=value ...", and training
takes SEEDS="0 1 2". `make teacher ARGS=--help` lists a command's settings.
endef

help:
	@:$(info $(HELP))

$(COMMANDS): .venv/installed
	@$(BIN)/aerograsp $@ $(SETTINGS)

demo: .venv/installed
	@$(BIN)/aerograsp play policy=student $(SETTINGS)

results: .venv/installed
	@$(BIN)/aerograsp report export=docs/results.json $(SETTINGS)

animation: .venv/installed
	$(BIN)/aerograsp play policy=generalist runtime=click condition=field object.shape=procedural episode=1 out=runs/animation
	"$$($(BIN)/python -c 'import imageio_ffmpeg; print(imageio_ffmpeg.get_ffmpeg_exe())')" -v error -y -i runs/animation/video.mp4 \
		-vf 'fps=12.5,scale=680:-1,split[a][b];[a]palettegen=64[p];[b][p]paletteuse=dither=none' docs/grasp.gif

bench: .venv/peers
	@$(BIN)/aerograsp bench $(SETTINGS)

test: .venv/installed
	$(PYTEST) -m 'not slow' $(ARGS)

test-all: .venv/installed
	$(PYTEST) $(ARGS)

# In a network of its own, with no route out. docs/cluster.md lists the programs that it needs.
test-cluster: .venv/installed
	unshare --user --map-root-user --net --mount $(BIN)/pytest tests/cluster $(ARGS)

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-cache
	$(BIN)/mypy

docs: .venv/installed
	$(BIN)/python -m aerograsp.pipeline.settings.reference > docs/settings.md

infra/.env:
	umask 077 && for name in AWS_ACCESS_KEY_ID AWS_SECRET_ACCESS_KEY POSTGRES_PASSWORD RAY_AUTH_TOKEN; do \
		echo "$$name=$$($(PYTHON) -c 'import secrets; print(secrets.token_hex(20))')"; done > $@

.venv/installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(0 if (3, 11) <= sys.version_info < (3, 15) else "aerograsp needs Python 3.11 to 3.14: run make with PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
ifeq ($(TORCH),cpu)
	$(BIN)/pip install --no-deps --constraint constraints.txt --index-url $(TORCH_CPU_INDEX) torch
else ifeq ($(shell uname -s),Linux)
	@echo "PyPI's PyTorch for Linux brings about 3 GB of CUDA, which aerograsp does not need. For the CPU build, stop and run make with TORCH=cpu."
endif
	$(BIN)/pip install --constraint constraints.txt --editable '.[dev]'
	touch $@

.venv/peers: .venv/installed
	$(BIN)/pip install --constraint constraints.txt --editable '.[bench]'
	touch $@
