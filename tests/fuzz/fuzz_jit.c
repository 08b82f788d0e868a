/* Any bytes as a perf map and as a jitdump file, read in two parts. */
#include <string.h>

#include "symbols/jit_compilers.h"
#include "symbols/jit_formats.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Returns where the next part begins. */
static uint64_t parse(struct jitdump *dump, const uint8_t *data, uint64_t from, size_t end,
		      struct jit_code *code)
{
	size_t size = end - MIN(from, end);
	SCOPED(free) char *bytes = calloc(1, size + 1);
	struct jit_part part = { bytes, size, .is_first = !from, .is_last = from, .written = { from, end } };

	if (!bytes || !size)
		return from;
	memcpy(bytes, data + from, size);
	return from + (dump ? jitdump_parse(dump, &part, code) : perf_map_parse(&part, code));
}

static void check(struct jit_code *code)
{
	struct jit_history history;
	struct jit_name name;
	bool is_unsure;

	for (size_t i = 0; i < code->count; i++) {
		uint64_t address = code->functions[i].start;

		jit_code_find(code, address, &history);

		const struct jit_function *found = jit_history_at(&history, UINT64_MAX, &is_unsure);

		if (found ? address - found->start >= found->size : !is_unsure)
			abort();
		jit_name_parse(&(struct jit_compiler){ .is_v8 = true }, code->functions[i].name, &name);
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct jitdump *dumps[] = { NULL, &(struct jitdump){ 0 } };

	for (size_t i = 0; i < ARRAY_SIZE(dumps); i++) {
		struct jit_code code = { 0 };

		parse(dumps[i], data, parse(dumps[i], data, 0, size / 2, &code), size, &code);
		check(&code);
		jit_code_release(&code);
	}
	return 0;
}
