# make             build the program and the libraries into build/; installs nothing
# make quickstart  install what is missing, build, and record a few seconds
# make install     into PREFIX (/usr/local), under DESTDIR; also `make uninstall`, `make deb` and `make static`
# make test        install what the tests need, and run them; `make test-kernels` runs only those in guests
# make lint        likewise, the formatter and the linters
# make bench       likewise, the benchmarks
# make soak        likewise, twenty minutes of the daemon under churn
# make format      reformat the C sources
# make layers      check that each folder uses only what src/layers.txt allows; part of `make lint`
# make V=1 ...     print whole commands

BUILD := build
CLANG ?= clang
BPFTOOL ?= $(or $(shell command -v bpftool),/usr/sbin/bpftool)
OBJCOPY ?= objcopy
CFLAGS ?= -O3 -g
LDFLAGS ?= -Wl,-z,relro,-z,now
# `make lint` sets this to -Werror. A newer compiler's new warning should not stop a user's build.
WERROR ?=

# A recipe starts with $(call say,VERB), which prints a short line in place of its commands.
ifneq ($(V),1)
.SILENT:
say = $(if $(findstring s,$(firstword -$(MAKEFLAGS))),,printf '  %-8s %s\n' $(1) $(or $(2),$@))
endif

WARNINGS := -Wall -Wextra -Wconversion -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wformat=2 -Wundef \
	-Wvla -Wwrite-strings -Wno-unused-parameter $(WERROR)
SOURCE_FLAGS := -std=gnu11 -D_GNU_SOURCE -Iinclude -iquote src -iquote bpf -isystem $(BUILD)/generated
COMPILE = $(SOURCE_FLAGS) $(WARNINGS) -pthread -fPIC -fvisibility=hidden -MD -MP $(CPPFLAGS)
CAPTURE_LIBS := -lbpf -lisal -ltraceevent -ldw -lelf -lzstd -llzma -liberty -pthread
LIBS := $(CAPTURE_LIBS) -lprotobuf-c -lmicrohttpd

MACHINE = $(shell $(CC) -dumpmachine)
BPF_FLAGS = -target bpf -mcpu=v3 -O2 -g -iquote vmlinux -iquote bpf -idirafter /usr/include/$(MACHINE) \
	-idirafter /usr/$(MACHINE)/include -Wall -Wextra -Wno-unused-parameter $(WERROR)

sources = $(wildcard $(1:%=src/%/*.c))
objects = $(patsubst %.c,$(BUILD)/objects/%.o,$(1))

# Each library is a list of whole folders, of which the linker keeps what its interface reaches.
CAPTURE_SOURCES := $(call sources,base protozero codec codec/isal event model ftrace symbols apps probes capture perfetto \
	direct session)
INSTRUMENT_SOURCES := $(call sources,base protozero event model apps perfetto profile instrument)
PROGRAM_FOLDERS := $(filter-out instrument,$(patsubst src/%/,%,$(wildcard src/*/)))
program_sources = $(call sources,$(PROGRAM_FOLDERS) codec/$(1)) $(BUILD)/generated/perfetto.pb-c.c
ALL_SOURCES := $(call program_sources,isal)
CODEC := $(call sources,codec codec/isal)

GENERATED := $(addprefix $(BUILD)/generated/,perfetto.fields.h perfetto.pb-c.h capture.skel.h no_stacks.skel.h no_rdonly_cast.skel.h \
	probes.skel.h ftrace-events.inc syscall-names.inc pprof.fields.h flame_graph.inc page_script.inc page_style.inc)
LIBRARY_NAMES := schedscope schedscope-capture schedscope-protozero
LIBRARIES := $(foreach name,$(LIBRARY_NAMES),$(BUILD)/lib$(name).a $(BUILD)/lib$(name).so)

.PHONY: all quickstart clean layers tools-present
.DELETE_ON_ERROR:
.SECONDARY:

all: $(BUILD)/schedscope $(LIBRARIES)

quickstart:
	scripts/install-dependencies build
	$(MAKE) -j$$(nproc) all
	scripts/as-root $(BUILD)/schedscope record -t 3s -o trace.pftrace

clean:
	rm -rf $(BUILD)

layers: $(call objects,$(wildcard src/*/*.c src/*/*/*.c))
	$(call say,CHECK,src/layers.txt)
	scripts/check-layers src/layers.txt $^

tools-present:
	@command -v $(CLANG) >/dev/null && command -v $(BPFTOOL) >/dev/null && command -v protoc-c >/dev/null && \
		printf '#include <%s>\n' bpf/libbpf.h isa-l.h protobuf-c/protobuf-c.h traceevent/event-parse.h elfutils/libdw.h \
		libiberty/demangle.h microhttpd.h zstd.h archive.h | \
		$(CC) $(CPPFLAGS) -E - >/dev/null 2>&1 || \
		{ echo "A build tool or library is missing; run 'scripts/install-dependencies build'." >&2; exit 1; }

$(BUILD)/schedscope: $(call objects,$(ALL_SOURCES))
	$(call say,LD)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBS)

$(BUILD)/libschedscope-protozero.a $(BUILD)/libschedscope-protozero.so.0: $(call objects,$(call sources,protozero))
$(BUILD)/libschedscope-capture.a $(BUILD)/libschedscope-capture.so.0: $(call objects,$(CAPTURE_SOURCES))
$(BUILD)/libschedscope.a $(BUILD)/libschedscope.so.0: $(call objects,$(INSTRUMENT_SOURCES))
$(BUILD)/libschedscope-protozero.so.0: src/protozero/exports.map
$(BUILD)/libschedscope-capture.so.0: src/session/exports.map
$(BUILD)/libschedscope.so.0: src/instrument/exports.map
$(BUILD)/libschedscope-capture.so.0: LIBRARY_LIBS := $(CAPTURE_LIBS)
# Threads call into the application library as they exit, so it is never unloaded.
$(BUILD)/libschedscope.so.0: LIBRARY_LIBS := -Wl,-z,nodelete
# Its folders also hold parts of the other libraries' interfaces, which it drops or keeps to itself.
ROOTS = -Wl,--gc-keep-exported
$(BUILD)/libschedscope.a: ROOTS = $$(nm -gP --defined-only $(call objects,$(call sources,instrument)) | awk 'NF > 1 { print "-u", $$1 }')
$(BUILD)/libschedscope.a: LOCAL_NAMES := -w -L 'schedscope_stream_*' -L 'schedscope_message_*'

$(BUILD)/%.so.0:
	$(call say,LD)
	$(CC) $(CFLAGS) $(LDFLAGS) -shared -Wl,-soname,$(@F),--no-undefined,--gc-sections,--exclude-libs,ALL \
		-Wl,--version-script=$(filter %.map,$^) -o $@ $(filter %.o,$^) $(LIBRARY_LIBS)

$(BUILD)/%.so: $(BUILD)/%.so.0
	ln -sf $(<F) $@

# One object, so that internal names can be made local as they are in the shared library.
$(BUILD)/%.a:
	$(call say,AR)
	$(CC) -r -nostdlib -Wl,--gc-sections $(ROOTS) -o $(BUILD)/objects/$*.o $^
	$(OBJCOPY) --localize-hidden $(LOCAL_NAMES) $(BUILD)/objects/$*.o
	rm -f $@ && $(AR) rcs $@ $(BUILD)/objects/$*.o

$(BUILD)/objects/%.o: %.c | $(GENERATED)
	$(call say,CC,$<)
	@mkdir -p $(@D)
	$(CC) $(COMPILE) $(CFLAGS) -c -o $@ $<

$(BUILD)/generated/%.fields.h: proto/%.proto scripts/proto-fields
	$(call say,GEN)
	@mkdir -p $(@D)
	scripts/proto-fields $< >$@

$(BUILD)/generated/ftrace-events.inc: proto/ftrace-events.txt scripts/ftrace-descriptors
	$(call say,GEN)
	@mkdir -p $(@D)
	scripts/ftrace-descriptors $< >$@

$(BUILD)/generated/syscall-names.inc: scripts/syscall-names
	$(call say,GEN)
	@mkdir -p $(@D)
	scripts/syscall-names $(CC) $(CPPFLAGS) >$@

# Each of these holds the bytes of its sources, for an array. The page's modules become one, which main.js ends.
$(BUILD)/generated/flame_graph.inc: src/profile/flame_graph.js
$(BUILD)/generated/page_style.inc: src/render/html/page.css
$(BUILD)/generated/page_script.inc: $(filter-out %/main.js,$(wildcard src/render/html/*.js)) src/render/html/main.js
$(addprefix $(BUILD)/generated/,flame_graph.inc page_style.inc page_script.inc):
	$(call say,GEN)
	@mkdir -p $(@D)
	sed '/^import /d; s/^export //' $^ | od -An -v -td1 | sed 's/[0-9]\+/&,/g' >$@

$(BUILD)/objects/$(BUILD)/%.o: WARNINGS :=

vpath %.proto proto tests/unit

$(BUILD)/generated/%.pb-c.c $(BUILD)/generated/%.pb-c.h: %.proto | tools-present
	$(call say,PROTOC,$<)
	@mkdir -p $(@D)
	protoc-c --proto_path=$(<D) --c_out=$(@D) $(<F)

# Linking through bpftool drops the DWARF and keeps the BTF.
define build_skeleton
	$(call say,BPF,$<)
	@mkdir -p $(@D)
	$(CLANG) $(BPF_FLAGS) -c -o $(@D)/$*.debug.o $<
	$(BPFTOOL) gen object $(@D)/$*.bpf.o $(@D)/$*.debug.o
	$(BPFTOOL) gen skeleton $(@D)/$*.bpf.o >$@
endef

$(BUILD)/generated/%.skel.h: bpf/%.bpf.c $(wildcard bpf/* vmlinux/*.h) | tools-present
	$(build_skeleton)

include packaging/install.mk
-include $(wildcard tests/tests.mk)
-include $(shell find $(BUILD) -name '*.d' 2>/dev/null)
