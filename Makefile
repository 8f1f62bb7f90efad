# The everyday commands. Each first installs what is missing: see tools/setup.sh.

export PATH := $(CURDIR)/.deps/venv/bin:$(CURDIR)/.deps/conda/bin:$(PATH)
# LLVM is not instrumented, and uses memory that its inline functions would poison.
export ASAN_OPTIONS := allow_user_poisoning=0:detect_container_overflow=0:allocator_may_return_null=1
python := .deps/venv/bin/python3
# Decided in the recipe, since the set-up may only just have made the folder.
configure = cmake --preset $$(test -d .deps/conda && echo conda || echo default) --log-level WARNING
FUZZ_SECONDS ?= 300

.PHONY: build setup configure run test test-versions wheel test-release lint format sanitize fuzz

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

wheel:
	@tools/wheels.sh

# What a release must pass. It takes too long for `make test`.
test-release: setup wheel
	.deps/python/bin/python3 -m pytest test/release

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
