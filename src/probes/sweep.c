#include "probes/sweep.h"

#include <string.h>

#include "base/array.h"
#include "probes/registers.h"

enum byte_role {
	BYTE_UNSEEN,
	BYTE_STARTS_INSTRUCTION,
	BYTE_IS_DATA
};

enum {
	LOCK_PREFIX = 0xf0,
	LARGEST_LITERAL = 8
};

static bool leads_to_instruction(struct code_range range, const uint8_t *bytes, const uint8_t *roles,
				 uint64_t target)
{
	size_t at = target - range.start;

	if (!code_range_has(range, target) || roles[at] == BYTE_STARTS_INSTRUCTION)
		return true;
	/* glibc jumps over a lock prefix while a process has one thread. */
	return IS_X86 && at && roles[at - 1] == BYTE_STARTS_INSTRUCTION && bytes[at - 1] == LOCK_PREFIX;
}

static bool decode_all(struct sweep *sweep, const struct code_file *file, struct code_range range,
		       const uint8_t *bytes, uint8_t *roles)
{
	size_t size = range.end - range.start;
	struct instruction next;

	for (size_t at = 0; at < size; at += next.length) {
		next.length = 1;
		if (roles[at] == BYTE_IS_DATA)
			continue;
		if (!instruction_decode(file->decoder, bytes + at, size - at, range.start + at, &next))
			return false;
		roles[at] = BYTE_STARTS_INSTRUCTION;
		if (next.kind == INSTRUCTION_LITERAL && next.target > next.address && next.target < range.end)
			memset(roles + (next.target - range.start), BYTE_IS_DATA,
			       MIN(LARGEST_LITERAL, range.end - next.target));
		if (next.kind == INSTRUCTION_OTHER || next.kind == INSTRUCTION_LITERAL)
			continue;
		if (!ARRAY_RESERVE(sweep->items, sweep->capacity, sweep->count + 1))
			return false;
		sweep->items[sweep->count++] = next;
	}
	return true;
}

bool sweep_range(struct sweep *sweep, const struct code_file *file, struct code_range range, uint64_t way_in)
{
	SCOPED(free) uint8_t *bytes = code_file_read(file, range);
	SCOPED(free) uint8_t *roles = bytes ? calloc(range.end - range.start, 1) : NULL;

	sweep->count = 0;
	if (!roles || !decode_all(sweep, file, range, bytes, roles))
		return false;
	for (const struct instruction *each = sweep->items; each < sweep->items + sweep->count; each++)
		if ((each->kind == INSTRUCTION_JUMP || each->kind == INSTRUCTION_BRANCH) &&
		    !leads_to_instruction(range, bytes, roles, each->target))
			return false;
	return leads_to_instruction(range, bytes, roles, way_in);
}
