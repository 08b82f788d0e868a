# Tests, linters and benchmarks. Included by the Makefile.

PYTHON ?= /usr/bin/python3
SANITIZE := -O1 -gline-tables-only -fsanitize=address,undefined -fno-omit-frame-pointer \
	-fno-sanitize-recover=all -fsanitize-recover=pointer-overflow
# This handler ends the program at any pointer overflow but one.
NULL_OFFSET := $(BUILD)/objects/tests/tools/null_offset.o
LINK_SANITIZED = $(CLANG) $(SANITIZE) -Wl,--wrap=__ubsan_handle_pointer_overflow
TEST_FLAGS := -iquote tests/unit -iquote tests/bench -iquote tests/tools
# Lint has a build of its own, since an object that is up to date shows no warning.
LINT_BUILD ?= $(BUILD)/lint
# How far the analyzer follows each function. Its default of 225000 takes twice as long.
TIDY_STEPS ?= 50000

sanitized = $(patsubst %.c,$(BUILD)/asan/%.o,$(1))
UNIT_TESTS := $(patsubst tests/unit/%.c,$(BUILD)/tests/unit/%,$(wildcard tests/unit/test_*.c))
UNIT_SUPPORT := $(filter-out tests/unit/test_%,$(wildcard tests/unit/*.c)) $(BUILD)/generated/sample.pb-c.c
TEST_GENERATED := $(addprefix $(BUILD)/generated/,sample.pb-c.h floor.skel.h)
FUZZERS := $(patsubst tests/fuzz/%.c,$(BUILD)/tests/%,$(wildcard tests/fuzz/*.c))
FUZZED_OBJECTS := $(call sanitized,$(filter-out src/cli/main.c,$(ALL_SOURCES)))
EXAMPLES := $(patsubst %.c,$(BUILD)/%,$(wildcard examples/*.c))
PLAIN_PROGRAMS := $(addprefix $(BUILD)/tests/,workload library_client instrumented) $(EXAMPLES) $(BUILD)/schedscope-static
TEST_PROGRAMS := $(PLAIN_PROGRAMS) $(UNIT_TESTS) $(FUZZERS) $(addprefix $(BUILD)/tests/,schedscope-sanitized instrumented-tsan look_up)
TEST_PROGRAMS += $(addprefix $(BUILD)/tests/,simulate simulate-tsan)
BENCH_PROGRAMS := $(addprefix $(BUILD)/tests/,pingpong calls speedometer floor synthesize replay)
BENCH_PROGRAMS += $(BUILD)/tests/synthesize_build
TEST_PROGRAMS += $(BUILD)/tests/synthesize_build

# All that follows the kernel's rings.
SIMULATED_SOURCES := tests/tools/fake_kernel.c $(call sources,base protozero event model perfetto direct) $(CODEC) \
	$(addprefix src/capture/,streams.c sched_decoder.c sleep_decoder.c sleep_objects.c sleep_calls.c)

C_FILES := $(shell find bpf examples include packaging src tests vmlinux -name '*.[ch]')
BPF_SOURCES := $(filter %.bpf.c,$(C_FILES))
SHELL_SCRIPTS = $(shell grep -lE '^\#!.*\b(ba)?sh$$' -r .ci scripts tests/tools packaging) packaging/completion/schedscope.bash
PYTHON_SCRIPTS = $(shell grep -l '^\#!.*python' -r scripts tests/tools)
JAVASCRIPT = $(shell find src tests examples -name '*.js') $(shell grep -l '^\#!.*node' -r scripts tests/tools)

.PHONY: test test-all test-kernels test-tools test-programs bench bench-programs soak format
.PHONY: lint lint-run lint-format lint-shell lint-python lint-javascript tidy

test: test-tools
	scripts/run-tests unit guests fuzz offline system

test-all: test-tools
	scripts/install-dependencies arm64
	scripts/run-tests --slow unit guests fuzz offline system

test-kernels: test-tools
	scripts/install-dependencies arm64
	scripts/run-tests --slow guests

test-tools:
	scripts/install-dependencies test
	$(MAKE) -j$$(nproc) all test-programs

bench:
	scripts/install-dependencies bench
	$(MAKE) -j$$(nproc) all bench-programs
	scripts/as-root $(PYTHON) -B tests/bench/run.py $(BENCH_FLAGS)

soak:
	scripts/install-dependencies bench
	$(MAKE) -j$$(nproc) all bench-programs
	scripts/as-root $(PYTHON) -B tests/bench/soak.py $(SOAK_MINUTES)

lint:
	scripts/install-dependencies lint
	$(MAKE) -j$$(nproc) BUILD=$(LINT_BUILD) WERROR=-Werror lint-run

lint-run: all $(PLAIN_PROGRAMS) $(call sanitized,$(wildcard tests/unit/*.c tests/fuzz/*.c)) bench-programs \
	layers tidy lint-format lint-shell lint-python lint-javascript

lint-format:
	clang-format --dry-run --Werror $(C_FILES)

lint-shell:
	shellcheck $(SHELL_SCRIPTS)

lint-python:
	$(PYTHON) -m flake8 tests $(PYTHON_SCRIPTS)

# A Node.js that is not Debian's own does not look for modules where Debian keeps ESLint's.
lint-javascript:
	NODE_PATH=/usr/share/nodejs eslint --format unix --max-warnings 0 $(JAVASCRIPT)

tidy: $(patsubst %,$(BUILD)/tidy/%.ok,$(filter %.c,$(C_FILES)))

$(BUILD)/tidy/%.ok: % .clang-tidy $(filter %.h,$(C_FILES)) | $(GENERATED) $(TEST_GENERATED)
	mkdir -p $(@D)
	$(call say,TIDY,$<)
	tests/tools/cached-tidy $< -Xclang -analyzer-config -Xclang max-nodes=$(TIDY_STEPS) \
		$(if $(filter $<,$(BPF_SOURCES)),$(BPF_FLAGS),$(SOURCE_FLAGS) $(TEST_FLAGS))
	touch $@

format:
	clang-format -i $(C_FILES)

test-programs: $(TEST_PROGRAMS)
bench-programs: $(BENCH_PROGRAMS) $(BUILD)/tests/workload $(BUILD)/tests/sections $(BUILD)/schedscope-static

# The unit tests, the fuzzers and the sanitized program share these objects.
$(BUILD)/asan/%.o: %.c | $(GENERATED) $(TEST_GENERATED)
	mkdir -p $(@D)
	$(call say,SANITIZE,$<)
	$(CLANG) $(SOURCE_FLAGS) -MD -MP $(if $(filter tests/%,$<),$(WARNINGS) $(TEST_FLAGS)) $(SANITIZE) \
		-fsanitize=fuzzer-no-link -c -o $@ $<

$(BUILD)/asan/libunit.a: $(call sanitized,$(filter-out src/cli/%,$(ALL_SOURCES)) $(UNIT_SUPPORT))
	rm -f $@ && $(AR) qcs $@ $^

$(BUILD)/tests/unit/%: $(BUILD)/asan/tests/unit/%.o $(BUILD)/asan/libunit.a $(NULL_OFFSET)
	mkdir -p $(@D)
	$(call say,LD)
	$(LINK_SANITIZED) -o $@ $^ $(LIBS) -lcmocka

$(BUILD)/tests/schedscope-sanitized: $(call sanitized,$(ALL_SOURCES)) $(NULL_OFFSET)
	mkdir -p $(@D)
	$(call say,LD)
	$(LINK_SANITIZED) -o $@ $^ $(LIBS)

$(BUILD)/tests/look_up: $(BUILD)/asan/tests/tools/look_up.o $(BUILD)/asan/libunit.a $(NULL_OFFSET)
	$(call say,LD)
	$(LINK_SANITIZED) -o $@ $^ $(LIBS)

$(BUILD)/tests/simulate: $(call sanitized,tests/offline/simulate.c $(SIMULATED_SOURCES)) $(NULL_OFFSET)
	$(call say,LD)
	$(LINK_SANITIZED) -o $@ $^ $(LIBS)

$(BUILD)/tests/fuzz_%: $(BUILD)/asan/tests/fuzz/fuzz_%.o $(FUZZED_OBJECTS) $(NULL_OFFSET)
	mkdir -p $(@D)
	$(call say,LD)
	$(LINK_SANITIZED) -fsanitize=fuzzer -o $@ $^ $(LIBS)

# As a user builds them: with the public header and the shared library alone.
$(BUILD)/examples/%: examples/%.c $(BUILD)/libschedscope.so $(wildcard include/schedscope/*)
	mkdir -p $(@D)
	$(call say,LD)
	$(CC) $(CFLAGS) $(WARNINGS) -Iinclude -o $@ $< -L$(BUILD) -lschedscope -Wl,-rpath,'$$ORIGIN/..'

$(BUILD)/tsan/%.o: %.c | $(GENERATED)
	mkdir -p $(@D)
	$(call say,TSAN,$<)
	$(CLANG) $(SOURCE_FLAGS) $(TEST_FLAGS) -MD -MP -O1 -gline-tables-only -fsanitize=thread -c -o $@ $<

$(BUILD)/tests/simulate-tsan: $(patsubst %.c,$(BUILD)/tsan/%.o,tests/offline/simulate.c $(SIMULATED_SOURCES))
	$(call say,LD)
	$(CLANG) -fsanitize=thread -o $@ $^ $(LIBS)

INSTRUMENTED := $(wildcard tests/system/instrumented*.c)

$(BUILD)/tests/instrumented-tsan: $(patsubst %.c,$(BUILD)/tsan/%.o,$(INSTRUMENTED) $(INSTRUMENT_SOURCES))
	mkdir -p $(@D)
	$(call say,LD)
	$(CLANG) -fsanitize=thread -o $@ $^

$(BUILD)/tests/instrumented: $(call objects,$(INSTRUMENTED)) $(BUILD)/libschedscope.a
	mkdir -p $(@D)
	$(call say,LD)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^

$(BUILD)/tests/sections: $(call objects,tests/bench/sections.c) $(BUILD)/libschedscope.so
	mkdir -p $(@D)
	$(call say,LD)
	$(CC) $(CFLAGS) -o $@ $< -L$(BUILD) -lschedscope -llttng-ust -Wl,-rpath,'$$ORIGIN/..'

$(BUILD)/tests/workload: $(call objects,$(wildcard tests/system/workload*.c))
$(BUILD)/tests/library_client: $(call objects,tests/system/library_client.c) $(BUILD)/libschedscope-capture.a
$(BUILD)/tests/pingpong: $(call objects,tests/bench/pingpong.c)
$(BUILD)/tests/speedometer: $(call objects,tests/bench/speedometer.c)
$(BUILD)/tests/calls: $(call objects,tests/bench/calls.c)
$(BUILD)/tests/synthesize: $(call objects,tests/bench/synthesize.c $(call sources,base protozero event model perfetto) \
	 $(CODEC))
$(BUILD)/tests/synthesize_build: $(call objects,tests/bench/synthesize_build.c \
	 $(call sources,base protozero event model perfetto) $(CODEC))
$(BUILD)/tests/replay: $(call objects,tests/bench/replay.c $(SIMULATED_SOURCES))
$(BUILD)/tests/floor: $(call objects,tests/bench/floor.c)
$(call objects,tests/bench/sections.c tests/bench/replay.c): CPPFLAGS += $(TEST_FLAGS)
$(call objects,tests/bench/floor.c): $(BUILD)/generated/floor.skel.h

$(BENCH_PROGRAMS) $(BUILD)/tests/workload $(BUILD)/tests/library_client:
	mkdir -p $(@D)
	$(call say,LD)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ -Wl,--as-needed $(CAPTURE_LIBS)

$(BUILD)/generated/%.skel.h: tests/bench/%.bpf.c
	$(build_skeleton)
