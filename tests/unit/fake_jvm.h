/*
 * A small JVM in a buffer, for the unit test and the fuzzer. Its layout is our own, since the reader must
 * take that from the tables. On its stack, the interpreted App.main has called the compiled App.work, into
 * which App.leaf is inlined.
 */
#pragma once

#include <string.h>

#include "base/clock.h"
#include "symbols/hotspot_vm.h"
#include "symbols/runtime.h"

/* These are addresses in the process. */
enum {
	FAKE_START = 0x10000,
	FAKE_CODE = FAKE_START,
	FAKE_INTERPRETER = FAKE_CODE,
	FAKE_NMETHOD = FAKE_CODE + 0x200,
	FAKE_STUB = FAKE_CODE + 0x500,
	FAKE_CODE_END = FAKE_CODE + 0x700,
	FAKE_CODE_OFFSET = 0x100, /* From a block to its code. */
	FAKE_SEGMENTS = FAKE_CODE_END,
	FAKE_STATICS = FAKE_START + 0x720,
	FAKE_HEAP = FAKE_START + 0x780,
	FAKE_METHODS = FAKE_START + 0x800,
	FAKE_METHOD_SIZE = 0x60,
	FAKE_POOL = FAKE_START + 0x920,
	FAKE_CLASS = FAKE_START + 0x980,
	FAKE_LOADER_MARK = FAKE_CLASS + 0x30,
	FAKE_CLASS_NAME = FAKE_START + 0x9c0,
	FAKE_COUNTERS = FAKE_START + 0xa00,
	FAKE_UNLOADED = FAKE_COUNTERS + 0x58,
	FAKE_STACK = FAKE_START + 0xa80,
	FAKE_TEXTS = FAKE_START + 0xc00,
	FAKE_TABLES = FAKE_START + 0x1800,
	FAKE_TYPES = FAKE_START + 0x2400,
	FAKE_SIZE = 0x2600,
	FAKE_NATIVE = 0x50000,

	FAKE_FRAME_SIZE = 32,
	FAKE_BODY = FAKE_NMETHOD + FAKE_CODE_OFFSET + 0x20,
	FAKE_CALL_END = FAKE_BODY + 0x10,
	FAKE_MAIN_FP = FAKE_STACK + 0x80,
};

/* The first five are addresses. */
static const struct jvm_layout fake_layout = {
	.major_version = FAKE_STATICS,
	.call_stub_return = FAKE_STATICS + 8,
	.counters = FAKE_STATICS + 16,
	.java_heap = FAKE_STATICS + 24,
	.code_heaps = FAKE_STATICS + 32,
	.array_items = 8,
	.heap_segments = 16,
	.heap_segment_bits = 32,
	.space_end = 8,
	.block_header_size = 16,
	.block_is_used = 8,
	.blob_size = 8,
	.blob_code = 16,
	.blob_frame_words = 24,
	.blob_frame_complete = 32,
	.nmethod_method = 40,
	.nmethod_scopes = 48,
	.nmethod_deopt = 56,
	.nmethod_handle_deopt = 64,
	.nmethod_original_pc = 72,
	.nmethod_metadata = 80,
	.nmethod_pcs = 88,
	.nmethod_pcs_end = 96,
	.nmethod_id = 104,
	.method_header_size = 48,
	.method_words = 8,
	.method_flags = 16,
	.method_code_size = 24,
	.method_name = 32,
	.method_max_stack = 40,
	.pool_header_size = 24,
	.pool_class = 8,
	.pool_source = 16,
	.class_loader_data = 8,
	.loader_is_hidden = 9,
	.symbol_text = 2,
};

struct fake_jvm {
	uint8_t bytes[FAKE_SIZE];
	uint64_t next_text;
	bool is_gone;
	struct ledger ledger;
	struct address_spaces spaces;
	struct address_space space;
	struct vma native;
	struct stack_record record;
	struct stack_copy copy;
	struct frame_list list;
	struct walk walk;
};

static inline uint8_t *fake_at(struct fake_jvm *jvm, uint64_t address)
{
	return jvm->bytes + (address - FAKE_START);
}

#define FAKE_PUT(jvm, address, ...)                                                                          \
	memcpy(fake_at(jvm, address), (uint64_t[]){ __VA_ARGS__ }, sizeof((uint64_t[]){ __VA_ARGS__ }))

static inline bool fake_read(void *context, uint64_t address, void *bytes, size_t size)
{
	struct fake_jvm *jvm = context;

	if (jvm->is_gone || address - FAKE_START > FAKE_SIZE || size > FAKE_SIZE - (address - FAKE_START))
		return false;
	memcpy(bytes, fake_at(jvm, address), size);
	return true;
}

static inline uint64_t fake_text(struct fake_jvm *jvm, const char *text)
{
	uint64_t address = jvm->next_text;

	memcpy(fake_at(jvm, address), text, strlen(text) + 1);
	jvm->next_text += strlen(text) + 1;
	return address;
}

static inline uint64_t fake_symbol(struct fake_jvm *jvm, const char *text)
{
	*fake_at(jvm, jvm->next_text) = (uint8_t)strlen(text);
	jvm->next_text += 2;
	return fake_text(jvm, text) - 2;
}

static inline void fake_tables(struct fake_jvm *jvm)
{
	static const struct {
		const char *type, *field;
		size_t place;
	} rows[] = {
#define FIELD(name, type, field) { type, field, offsetof(struct jvm_layout, name) },
#include "symbols/hotspot_field_rows.inc"
#undef FIELD
	};
	uint64_t field = FAKE_TABLES, type = FAKE_TYPES, value;

	for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
		uint64_t name = fake_text(jvm, rows[i].type), member = fake_text(jvm, rows[i].field);

		memcpy(&value, (const char *)&fake_layout + rows[i].place, sizeof(value));
		if (*rows[i].field)
			FAKE_PUT(jvm, (field += 48) - 48, name, member, 0, value >= FAKE_START, value, value);
		else
			FAKE_PUT(jvm, (type += 40) - 40, name, 0, 0, 0, value);
	}
	FAKE_PUT(jvm, FAKE_STATICS + 56, FAKE_TABLES, FAKE_TYPES);
}

static inline uint64_t fake_method(size_t index)
{
	return FAKE_METHODS + index * FAKE_METHOD_SIZE;
}

/* Each method has 16 bytecodes. Those from 0 are in line 300, and those from 8 in line 301 + its index. */
static inline void fake_classes(struct fake_jvm *jvm, uint8_t bias)
{
	for (uint8_t i = 0; i < 3; i++) {
		uint8_t lines[] = { 0xff, bias, (uint8_t)(216 + bias), (uint8_t)(6 + bias),
				    (uint8_t)(8 << 3 | (i + 1)) };

		FAKE_PUT(jvm, fake_method(i), fake_method(i) + 8, FAKE_POOL, 10, 1, 16, i + 1U, 2);
		memcpy(fake_at(jvm, fake_method(i) + 8 + 48 + 16), lines, sizeof(lines));
	}

	uint64_t main = fake_symbol(jvm, "main"), work = fake_symbol(jvm, "work"),
		 leaf = fake_symbol(jvm, "leaf");
	uint64_t source = fake_symbol(jvm, "App.java");

	FAKE_PUT(jvm, FAKE_POOL, 5, FAKE_CLASS, 4, 0, main, work, leaf, source);
	FAKE_PUT(jvm, FAKE_CLASS, FAKE_CLASS_NAME, FAKE_CLASS + 16, FAKE_CLASS + 32, 0, FAKE_LOADER_MARK, 0,
		 0x1234 << 8 | 1);
	memcpy(fake_at(jvm, FAKE_CLASS_NAME), "\7\0org/App", 10);
}

static inline void fake_blob(struct fake_jvm *jvm, uint64_t start, uint64_t end, const char *name,
			     uint64_t frame_size)
{
	uint64_t text = fake_text(jvm, name);

	FAKE_PUT(jvm, start, 0, 1, text, end - start - 16, start + FAKE_CODE_OFFSET, frame_size / 8, 0x10);
	for (uint64_t at = start; at < end; at += 0x80)
		*fake_at(jvm, FAKE_SEGMENTS + (at - FAKE_CODE) / 0x80) = (uint8_t)((at - start) / 0x80);
}

static inline void fake_code(struct fake_jvm *jvm, uint8_t bias)
{
	const uint64_t blob = FAKE_NMETHOD + 16, tables = FAKE_NMETHOD + 0x200, first = tables - blob;
	/* Each scope is its caller's offset, its method's number, its bytecode's index plus one, and three
	 * lists. */
	uint8_t scopes[] = { 0, 0, 1, 1, 0, 0, 0, 1, 2, 10, 0, 0, 0 };

	fake_blob(jvm, FAKE_INTERPRETER, FAKE_NMETHOD, "Interpreter", 0);
	fake_blob(jvm, FAKE_NMETHOD, FAKE_STUB, "nmethod", FAKE_FRAME_SIZE);
	fake_blob(jvm, FAKE_STUB, FAKE_CODE_END, "vtable chunks", 0);
	FAKE_PUT(jvm, blob + 40, fake_method(1), tables + 16, FAKE_BODY + 0x40, 0, 8, first, first + 32,
		 first + 48, 7);
	FAKE_PUT(jvm, tables, fake_method(1), fake_method(2), 0, 0,
		 UINT64_C(7) << 32 | (FAKE_CALL_END - FAKE_NMETHOD - FAKE_CODE_OFFSET));
	for (size_t i = 0; i < sizeof(scopes); i++)
		*fake_at(jvm, tables + 16 + i) = (uint8_t)(scopes[i] + bias);
	FAKE_PUT(jvm, FAKE_HEAP, FAKE_CODE, FAKE_CODE_END, FAKE_SEGMENTS, 0, 7, 1, FAKE_HEAP + 56, FAKE_HEAP);
}

static inline void fake_stack(struct fake_jvm *jvm)
{
	const uint64_t entry_fp = FAKE_MAIN_FP + 0x40;

	FAKE_PUT(jvm, FAKE_STACK + 0x20, FAKE_MAIN_FP, FAKE_INTERPRETER + FAKE_CODE_OFFSET + 8);
	FAKE_PUT(jvm, FAKE_MAIN_FP - 64, fake_method(0) + 8 + 48 + 9, FAKE_MAIN_FP + 16, 0, 0, 0,
		 fake_method(0), 0, FAKE_MAIN_FP + 16, entry_fp, FAKE_STUB + 0x180);
	FAKE_PUT(jvm, entry_fp, 0, FAKE_NATIVE + 1);
}

static inline void fake_jvm_init(struct fake_jvm *jvm, uint32_t version)
{
	memset(jvm, 0, offsetof(struct fake_jvm, copy));
	jvm->next_text = FAKE_TEXTS;
	FAKE_PUT(jvm, FAKE_STATICS, version, FAKE_STUB + 0x180, FAKE_COUNTERS, 0, FAKE_HEAP + 40);
	FAKE_PUT(jvm, FAKE_COUNTERS, UINT64_C(1) << 56, 0, 0, UINT64_C(1) << 32 | 32, UINT64_C(20) << 32 | 64,
		 0, 56);
	memcpy(fake_at(jvm, FAKE_COUNTERS + 52), "java.cls.unloadedClasses", 25);
	fake_tables(jvm);
	fake_classes(jvm, version >= 20);
	fake_code(jvm, version >= 20);
	fake_stack(jvm);
	jvm->native = (struct vma){ .start = FAKE_NATIVE, .end = FAKE_NATIVE + 0x1000 };
	jvm->space = (struct address_space){ .vmas = &jvm->native, .count = 1 };
	jvm->spaces.dso_cache.calls.ledger = &jvm->ledger;
	jvm->spaces.memory = (struct process_memory){ .fake = fake_read, .fake_context = jvm };
	jvm->walk = (struct walk){ &jvm->record, &jvm->copy, &jvm->spaces, &jvm->space, &jvm->list, .pc = 0 };
}

/* The process has no libjvm.so, so the runtime is told where the tables are. */
static inline void fake_jvm_attach(struct fake_jvm *jvm)
{
	struct runtime_state **state = &jvm->space.runtimes[RUNTIME_hotspot];

	hotspot_runtime.step(&jvm->walk, state);
	jvm_attach(
		&(struct java_walk){ .jvm = (struct jvm *)*state, .walk = &jvm->walk, .reads_left = 10000 },
		FAKE_STATICS + 56, FAKE_STATICS + 64);
}

/* Walks a stack that was taken at `time`. */
static inline enum runtime_step fake_jvm_walk(struct fake_jvm *jvm, struct unwind_state state, uint64_t time)
{
	jvm->copy.base = FAKE_START;
	jvm->copy.present = 1;
	memcpy(jvm->copy.bytes, jvm->bytes, STACK_PAGE_SIZE);
	jvm->record.header.time = time;
	jvm->walk.state = state;
	frame_list_clear(&jvm->list);
	return hotspot_runtime.step(&jvm->walk, &jvm->space.runtimes[RUNTIME_hotspot]);
}

static inline void fake_jvm_release(struct fake_jvm *jvm)
{
	jvm->space.runtimes[RUNTIME_hotspot]->free(jvm->space.runtimes[RUNTIME_hotspot]);
}
