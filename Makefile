# Entry points: `make install`, `make demo`, `make test`, `make bench` and `make fuzz`. Each installs missing dependencies.

# PROFILE=dev uses target/debug instead.
PROFILE ?= release
PLUGIN := target/$(PROFILE:dev=debug)/libpolyloom.so
LLVM := $(or $(LLVM_SYS_221_PREFIX),/usr/lib/llvm-22)
TOOLS := target/tools
CASES := bench/cases/classics bench/cases/apps
COMPARE := bench/compare --plugin $(PLUGIN)
HASHES := $(COMPARE) $(CASES) bench/cases/traps --no-timing --sizes 1,2,7,33 --size 67 --jobs $$(nproc)
SHIM := $(wildcard plugin/*.cpp plugin/*.h)

BUILD_PACKAGES := build-essential autoconf automake libtool clang-22 llvm-22-dev
CASE_PACKAGES := python3 flang-22 libomp-22-dev
TEST_PACKAGES := llvm-22-tools lld-22 libclang-rt-22-dev libpolly-22-dev clang-format-22 clang-tidy-22 python3-venv
TEST_PACKAGES += cmake meson ninja-build ccache sccache graphviz chromium
TEST_PACKAGES += qemu-user libc6-dev-arm64-cross libgcc-12-dev-arm64-cross

.PHONY: plugin install demo package test-install test test-unit test-lit test-cases test-fuzz lint bench fuzz build-tools case-tools test-tools
.NOTPARALLEL:

plugin: build-tools
	cargo build --locked --profile $(PROFILE)

install: build-tools
	cargo install --locked --path .

demo: plugin
	@build/demo $(LLVM)/bin/clang $(PLUGIN)

package: build-tools
	cargo build --locked --release
	@build/package target/release

# Not a part of `make test`, because it builds isl twice more.
test-install: test-tools
	test/install/check

test: lint test-unit test-lit test-cases test-fuzz

# With the checks of a debug build, but without building isl a second time.
test-unit: test-tools
	cargo test --locked --profile $(PROFILE) --config 'profile.$(PROFILE).package.polyloom.debug-assertions=true' \
	  --config 'profile.$(PROFILE).package.polyloom.overflow-checks=true'

test-lit: test-tools plugin
	POLYLOOM_PLUGIN=$(PLUGIN) $(LLVM)/bin/lit --succinct --verbose --no-progress-bar test

test-cases: case-tools plugin
	$(HASHES)
	$(HASHES) --options 'force;profile;validate'
	$(COMPARE) bench/cases/blind-* --no-timing --sizes 1,2,7 --size 33 --jobs $$(nproc) --options force

test-fuzz: test-tools plugin
	python3 -m fuzz --plugin $(PLUGIN) --count 200

lint: test-tools $(TOOLS)/installed
	cargo fmt --check
	cargo clippy --locked --profile $(PROFILE) --all-targets -- -D warnings
	$(LLVM)/bin/clang-format --dry-run --Werror $(SHIM)
	printf '%s\n' $(filter %.cpp,$(SHIM)) | xargs -P $$(nproc) -I {} \
	  $(LLVM)/bin/clang-tidy --quiet {} -- -std=c++17 -DNDEBUG -isystem $(LLVM)/include
	$(TOOLS)/bin/ruff check
	$(TOOLS)/bin/ruff format --check
	$(TOOLS)/bin/mypy

bench: case-tools plugin
	$(COMPARE) $(CASES) --polly --ceilings

# For example, `make fuzz FUZZ='--seed 50000 --count 200'`.
FUZZ ?= --count 10000
fuzz: test-tools plugin
	python3 -m fuzz --plugin $(PLUGIN) $(FUZZ)

build-tools:
	@build/install-missing $(BUILD_PACKAGES)
	@build/fetch-llvm-headers

case-tools: build-tools
	@build/install-missing $(CASE_PACKAGES)

test-tools: case-tools
	@build/install-missing $(TEST_PACKAGES)

$(TOOLS)/installed: build/requirements.txt | test-tools
	@echo "Installing into $(TOOLS):" $$(cat $<)
	python3 -m venv $(TOOLS)
	$(TOOLS)/bin/pip install --quiet --disable-pip-version-check --requirement $<
	touch $@
