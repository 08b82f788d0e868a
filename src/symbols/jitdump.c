#include <string.h>

#include "base/macros.h"
#include "symbols/jit_formats.h"

enum {
	JITDUMP_MAGIC = 0x4a695444,
	JITDUMP_VERSION = 1,
	FLAG_ARCH_TIMESTAMP = 1,
	RECORD_LOAD = 0,
	RECORD_MOVE = 1
};

struct file_header {
	uint32_t magic, version, size, machine, padding, pid;
	uint64_t time, flags;
};

struct record_header {
	uint32_t kind, size;
	uint64_t time;
};

/* The name and the code follow it. */
struct load_record {
	struct record_header header;
	uint32_t pid, tid;
	uint64_t vma, start, size, index;
};

struct move_record {
	struct record_header header;
	uint32_t pid, tid;
	uint64_t vma, old_start, start, size, index;
};

/* A time outside the process's life is on another clock, such as that of a time namespace. */
static struct jit_time time_of(const struct jitdump *dump, const struct jit_part *part, uint64_t stamp)
{
	uint64_t time = stamp + part->monotonic_offset;

	return dump->has_other_clock || time < part->process_start || time > part->written.latest
		       ? part->written
		       : (struct jit_time){ time, time };
}

static void take_move(const struct move_record *move, struct jit_time made, struct jit_code *code)
{
	struct jit_history history;

	jit_code_find(code, move->old_start, &history);

	const char *name = history.count ? history.items[history.count - 1]->name : "[jit]";

	jit_code_add(code, move->start, move->size, made, name, strlen(name));
}

/* `size` counts the bytes of the record that are at hand. */
static void take_record(const struct jitdump *dump, const struct jit_part *part, const char *bytes,
			size_t size, struct jit_code *code)
{
	union {
		struct record_header header;
		struct load_record load;
		struct move_record move;
	} record = { 0 };

	memcpy(&record, bytes, MIN(size, sizeof(record)));

	struct jit_time made = time_of(dump, part, record.header.time);

	if (record.header.kind == RECORD_LOAD && size > sizeof(record.load)) {
		const char *name = bytes + sizeof(record.load);

		jit_code_add(code, record.load.start, record.load.size, made, name,
			     strnlen(name, MIN(size - sizeof(record.load), SYMBOL_NAME_LIMIT)));
	} else if (record.header.kind == RECORD_MOVE && size >= sizeof(record.move)) {
		take_move(&record.move, made, code);
	}
}

/* Returns the header's size, or 0. */
static uint32_t take_header(struct jitdump *dump, const struct jit_part *part)
{
	struct file_header header;

	if (part->size < sizeof(header))
		return 0;
	memcpy(&header, part->bytes, sizeof(header));
	dump->has_other_clock = header.flags & FLAG_ARCH_TIMESTAMP;
	dump->is_damaged = header.magic != JITDUMP_MAGIC || header.version != JITDUMP_VERSION ||
			   header.size < sizeof(header);
	return dump->is_damaged ? 0 : header.size;
}

uint64_t jitdump_parse(struct jitdump *dump, const struct jit_part *part, struct jit_code *code)
{
	uint64_t offset = part->is_first ? take_header(dump, part) : 0;
	struct record_header header;

	if (part->is_first && !offset)
		return 0;
	while (!dump->is_damaged && offset + sizeof(header) <= part->size) {
		memcpy(&header, part->bytes + offset, sizeof(header));

		size_t needed = MIN(header.size, sizeof(struct load_record) + SYMBOL_NAME_LIMIT);

		dump->is_damaged = header.size < sizeof(header);
		if (dump->is_damaged || offset + needed > part->size)
			break;
		take_record(dump, part, part->bytes + offset, needed, code);
		offset += header.size;
	}
	return offset;
}
