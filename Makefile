# The everyday commands. Each first installs what is missing: see tools/setup.sh.

export PATH := $(CURDIR)/.deps/venv/bin:$(CURDIR)/.deps/conda/bin:$(PATH)
# LLVM is not instrumented, and uses memory that its inline functions would poison.
export ASAN_OPTIONS := allow_user_poisoning=0:detect_container_overflow=0:allocator_may_return_null=1
python := .deps/venv/bin/python3
# Decided in the recipe, since the set-up may only just have made the folder.
configure = cmake --preset $$(test -d .deps/conda && echo conda || echo default) --log-level WARNING
FUZZ_SECONDS ?= 300
TRITON_VERSION ?= 3.9.0
with_triton = PYTHONPATH=build/python:build/triton-$(TRITON_VERSION):.deps/triton .deps/python/bin/python3

.PHONY: build setup configure run test test-gradients test-peers test-triton test-addresses test-versions wheel test-release vsix stubs lint format sanitize fuzz

build: configure
	cmake --build build

setup:
	@tools/setup.sh

# The Python package joins the build once its Python is installed.
configure: setup
	@test -f build/build.ninja -a -d build/python/tilec || $(configure)

run:
	@tools/setup.sh --compiler-only
	@test -f build/build.ninja || $(configure)
	cmake --build build --target tilec
	build/bin/tilec compile examples/matmul.tile T=bf16 --emit cubin -o build/matmul.cubin
	build/bin/tilec run examples/matmul.tile T=bf16 M=300 N=400 K=500 --check

test: build
	@$(python) test/run.py

# The package's tests with the oldest and the newest of all that it works with.
test-versions: configure
	cmake --build build --target tilec TilePython
	test/versions/run.sh oldest
	test/versions/run.sh newest

# The simulator on Triton's code, which is proven on GPUs that we lack. Triton takes 1 GB.
test-peers: configure
	cmake --build build --target sim-launch
	test -d build/triton || $(python) -m pip install --quiet --no-deps --target build/triton triton==3.9.0
	cmake build && cmake --build build --target unit-hip && build/unit/hip --gtest_filter='Declarations.*'
	PYTHONPATH=build/triton $(python) test/peers/emit_triton.py build/peers sm_90 sm_100 sm_103 sm_120 gfx942 gfx950
	$(python) test/peers/emit_llvm.py build/peers
	$(python) test/peers/run.py build/peers
	$(python) test/peers/mutate.py build/peers

test-gradients: configure
	cmake --build build --target TilePython
	GRADIENT_SEEDS=2000 PYTHONPATH=build/python .deps/python/bin/python3 -m pytest -q test/python/test_*gradients*.py

build/triton-%: | setup
	.deps/python/bin/python3 -m pip install --quiet --no-deps --target $@ triton==$*

# tilec.triton with another release of Triton, and with TRITON=FOLDER the language tests in a checkout of that release.
test-triton: configure build/triton-$(TRITON_VERSION)
	cmake --build build --target tilec TilePython
	$(with_triton) -m pytest -q test/triton
	$(if $(TRITON),$(with_triton) test/triton/language.py $(TRITON))

test-addresses: configure build/triton-$(TRITON_VERSION)
	cmake --build build --target TilePython
	$(with_triton) test/triton/addresses.py --count 5000

wheel:
	@tools/wheels.sh

# What a release must pass. It takes too long for `make test`.
test-release: setup wheel
	.deps/python/bin/python3 -m pytest test/release

vsix:
	python3 tools/make_vsix.py build/tilec.vsix

# After a change to the built-ins or to the library's functions.
stubs: configure
	cmake --build build --target tilec-stubs
	build/bin/tilec-stubs > python/tilec/_builtins.pyi
	build/bin/tilec-stubs std > python/tilec/std.pyi

lint: configure
	@$(python) tools/lint.py

format: setup
	@$(python) tools/lint.py --format

build-sanitize/build.ninja: | setup
	$(configure) -B build-sanitize -DTILEC_SANITIZE=ON

sanitize: build-sanitize/build.ninja
	cmake --build build-sanitize
	@$(python) test/run.py --build build-sanitize

fuzz: build-sanitize/build.ninja
	FUZZ_SECONDS=$(FUZZ_SECONDS) cmake --build build-sanitize --target fuzz
