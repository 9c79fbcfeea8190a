# Every target sets up .venv first. With a ROS distribution sourced, the venv uses that ROS and
# its NumPy. Without one, it gets rclpy and Fast DDS as wheels.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
SUDO := $(if $(filter 0,$(shell id -u)),,sudo)

ifdef ROS_DISTRO
VENV_FLAGS := --system-site-packages
EXTRAS := dev
PINS := "numpy==$$($(PYTHON) -c 'import numpy; print(numpy.__version__)' | cut -d. -f1).*"
else
EXTRAS := dev,ros-wheels
endif

APT_INSTALL = $(SUDO) apt-get update && $(SUDO) apt-get install -y --no-install-recommends

.PHONY: demo test lint venv

demo: venv
	$(BIN)/depth-completion demo --overwrite

test: $(VENV)/.open3d
	$(BIN)/pytest $(ARGS)

lint: venv
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

venv: $(VENV)/.installed

$(VENV)/.installed: setup.py
	@# Debian and Ubuntu ship Python without venv. The wheels need no other system package.
	$(PYTHON) -c 'import ensurepip' 2>/dev/null || { $(APT_INSTALL) python3-venv; }
	$(PYTHON) -m venv $(VENV_FLAGS) $(VENV)
	touch $(VENV)/COLCON_IGNORE
	$(BIN)/pip install --quiet torch==2.13.0 -e '.[$(EXTRAS)]' $(PINS)
	touch $@

# Only the tests of fused maps need Open3D, so the demo does without it.
$(VENV)/.open3d: $(VENV)/.installed
	$(BIN)/pip install --quiet -e '.[map]' $(PINS)
	$(BIN)/python -c 'import open3d' 2>/dev/null || \
		{ $(APT_INSTALL) libegl1 libgl1 libx11-6 libusb-1.0-0 libudev1 libidn2-0 libgomp1; }
	$(BIN)/python -c 'import open3d'
	touch $@
