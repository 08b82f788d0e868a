#include "symbols/hotspot_scopes.h"

#include <string.h>

#include "base/array.h"
#include "symbols/hotspot_methods.h"

enum {
	DEEPEST_INLINING = 128,
	LONGEST_LOOP = 2048,
	AROUND_POLL = 32,
	LONGEST_JUMP = 6
};

/* This is HotSpot's PcDesc. */
struct pc_entry {
	int32_t offset;
	uint32_t scope;
	uint32_t objects, flags;
};

struct scope {
	uint64_t method;
	int64_t index; /* That of its bytecode, or -1. */
};

struct scopes {
	size_t count;
	bool has_values; /* Calls and safepoints say where their variables are. Other places do not. */
	struct scope items[DEEPEST_INLINING]; /* The innermost comes first. */
};

/* An entry beyond the ends has a scope of 0, which stands for none. */
static struct pc_entry entry_at(const struct code_blob *blob, size_t index)
{
	struct pc_entry entry = { 0 };

	if (index < (blob->tables_size - blob->pcs) / sizeof(entry))
		memcpy(&entry, blob->tables + blob->pcs + index * sizeof(entry), sizeof(entry));
	return entry;
}

static size_t first_entry_from(const struct code_blob *blob, uint64_t address)
{
	return PARTITION_POINT(i, (blob->tables_size - blob->pcs) / sizeof(struct pc_entry),
			       entry_at(blob, i).offset < (int64_t)(address - blob->code));
}

bool java_scopes_have_call(const struct code_blob *blob, uint64_t address)
{
	struct pc_entry entry = entry_at(blob, first_entry_from(blob, address));

	return entry.scope && blob->code + (uint32_t)entry.offset == address;
}

/* A scope is its caller's offset, its method's number, its bytecode's index plus one, and three lists. */
static bool read_scope(const struct jvm *jvm, const struct code_blob *blob, uint32_t *offset,
		       struct scopes *out)
{
	if (*offset >= blob->pcs - blob->scopes || out->count == DEEPEST_INLINING)
		return false;

	struct number_stream stream = { .next = blob->tables + blob->scopes + *offset,
					.end = blob->tables + blob->pcs,
					.version = jvm->version };
	struct scope *scope = &out->items[out->count++];

	*offset = number_stream_next(&stream);

	uint32_t slot = number_stream_next(&stream) - 1;

	/* The method's entry comes before its first bytecode, and counts as that. */
	scope->index = number_stream_next(&stream);
	scope->index -= scope->index > 0;
	for (int list = 0; list < 3; list++)
		out->has_values |= number_stream_next(&stream) != 0;
	if (stream.has_failed || slot >= blob->scopes / sizeof(scope->method))
		return false;
	memcpy(&scope->method, blob->tables + slot * sizeof(scope->method), sizeof(scope->method));
	return true;
}

/* Without sound scopes, the result is the compiled method alone. */
static void read_scopes(const struct jvm *jvm, const struct code_blob *blob, uint32_t offset,
			struct scopes *out)
{
	out->count = 0;
	out->has_values = false;
	while (offset && read_scope(jvm, blob, &offset, out))
		if (!offset)
			return;
	out->count = 1;
	out->has_values = true;
	out->items[0] = (struct scope){ .method = blob->method, .index = -1 };
}

/* Returns how many outer scopes are the same calls in both. */
static size_t count_shared(const struct scopes *a, const struct scopes *b)
{
	size_t shared = 1;

	while (shared < MIN(a->count, b->count) &&
	       a->items[a->count - shared].index == b->items[b->count - shared].index &&
	       a->items[a->count - shared - 1].method == b->items[b->count - shared - 1].method)
		shared++;
	return shared;
}

/* Returns where a jump at `address` goes, or 0 if the bytes are no jump. */
static uint64_t jump_target(const uint8_t *code, uint64_t address)
{
	size_t opcode_size = code[0] == 0xe9 ? 1 : code[0] == 0x0f && (code[1] & 0xf0) == 0x80 ? 2 : 0;
	int32_t distance;

	if (code[0] == 0xeb || (code[0] & 0xf0) == 0x70)
		return address + 2 + (uint64_t)(int8_t)code[1];
	memcpy(&distance, code + opcode_size, sizeof(distance));
	return opcode_size ? address + opcode_size + sizeof(distance) + (uint64_t)distance : 0;
}

/* Returns whether a jump in [from, to) goes to [first, last]. */
static bool has_jump(struct java_walk *java, uint64_t from, uint64_t to, uint64_t first, uint64_t last)
{
	uint8_t code[LONGEST_LOOP + LONGEST_JUMP];
	size_t size = MIN(to - from, LONGEST_LOOP);

	jvm_read(java, from, code, size + LONGEST_JUMP);
	for (size_t i = 0; i < size; i++) {
		uint64_t target = jump_target(code + i, from + i);

		if (target >= first && target <= last)
			return true;
	}
	return false;
}

/* A safepoint poll is "test eax, [register]". */
static bool is_poll(struct java_walk *java, uint64_t address)
{
	uint8_t code[3];

	jvm_read(java, address, code, sizeof(code));

	const uint8_t *test = code + (code[0] == 0x41);

	return test[0] == 0x85 && (test[1] & 0xb8) == 0;
}

/* A loop has a poll at its bottom or its top. Returns that poll's scope if `pc` is in such a loop, or 0. */
static uint32_t scope_of_loop(struct java_walk *java, const struct code_blob *blob, size_t index, uint64_t pc)
{
	struct pc_entry next = entry_at(blob, index), previous = entry_at(blob, index - 1);
	uint64_t below = blob->code + (uint32_t)next.offset;
	uint64_t above = blob->code + (uint32_t)MAX(previous.offset, 0);

	if (next.scope && is_poll(java, below) &&
	    has_jump(java, MAX(pc, below - AROUND_POLL), below + AROUND_POLL, above, pc))
		return next.scope;
	if (previous.scope && is_poll(java, above) && has_jump(java, pc, below, above - AROUND_POLL, above))
		return previous.scope;
	return 0;
}

/*
 * By default only calls and safepoints have scopes. The next one often lies in a branch that is never taken,
 * so outside a loop only the methods that the previous one shares with it count.
 */
void java_scopes_add_frames(struct java_walk *java, const struct code_blob *blob, uint64_t address,
			    bool is_call)
{
	size_t index = first_entry_from(blob, address), first = 0;
	struct scopes scopes, previous;

	read_scopes(java->jvm, blob, entry_at(blob, index).scope, &scopes);
	if (!is_call && scopes.has_values) {
		read_scopes(java->jvm, blob, entry_at(blob, index - 1).scope, &previous);

		bool has_inlining = scopes.count > 1 || previous.count > 1;
		uint32_t loop = has_inlining ? scope_of_loop(java, blob, index, address - 1) : 0;

		if (loop)
			read_scopes(java->jvm, blob, loop, &scopes);
		else if (previous.has_values)
			first = scopes.count - count_shared(&scopes, &previous);
	}
	for (size_t i = first; i < scopes.count; i++)
		java_methods_add_frame(java, java_methods_find(java, scopes.items[i].method),
				       scopes.items[i].index, i + 1 < scopes.count);
}
