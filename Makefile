# Every target sets up .venv first. With a ROS distribution sourced, the venv uses that ROS and
# its NumPy. Without one, it gets rclpy and Fast DDS as wheels.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
SUDO := $(if $(filter 0,$(shell id -u)),,sudo)

ifdef ROS_DISTRO
VENV_FLAGS := --system-site-packages
PACKAGES := -e '.[dev]' "numpy==$$($(PYTHON) -c 'import numpy; print(numpy.__version__)' | cut -d. -f1).*"
else
PACKAGES := -e '.[dev,ros-wheels]'
endif

.PHONY: demo test lint venv

demo: venv
	$(BIN)/depth-completion demo --overwrite

test: venv
	$(BIN)/pytest $(ARGS)

lint: venv
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

venv: $(VENV)/.installed

$(VENV)/.installed: setup.py
	@# Debian and Ubuntu ship Python without venv. The wheels need no other system package.
	$(PYTHON) -c 'import ensurepip' 2>/dev/null || \
		{ $(SUDO) apt-get update && $(SUDO) apt-get install -y python3-venv; }
	$(PYTHON) -m venv $(VENV_FLAGS) $(VENV)
	touch $(VENV)/COLCON_IGNORE
	$(BIN)/pip install --quiet torch==2.13.0 $(PACKAGES)
	touch $@
