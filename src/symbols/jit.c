/* Names generated code from its process's perf map, and walks it by frame pointers. */
#include "base/clock.h"
#include "symbols/runtime.h"

#define JIT_FILE "[jit]"
#define RETRY_TIME (200 * NS_PER_MS)

struct jit {
	struct runtime_state state;
	struct symbols symbols;
	size_t map_size;
	size_t cut_names; /* How many cut names the ledger has counted. */
	uint64_t retry_after;
};

static void free_jit(struct runtime_state *state)
{
	symbols_release(&((struct jit *)state)->symbols);
	free(state);
}

static const struct symbol *find_symbol(struct walk *walk, struct jit *jit)
{
	struct dso_cache *cache = &walk->spaces->dso_cache;
	const struct symbol *symbol = symbols_find(&jit->symbols, walk->pc);

	if (symbol || cache->now < jit->retry_after)
		return symbol;

	uint64_t began = clock_ns(CLOCK_MONOTONIC);
	SCOPED(free) char *text = NULL;
	enum text_result result =
		file_calls_read_perf_map(&cache->calls, walk->record, &jit->map_size, &text);

	address_spaces_count_refusal(walk->spaces, walk->space, result);
	if (text) {
		symbols_release(&jit->symbols);

		size_t cut = symbols_add_jit_map(&jit->symbols, text);

		ledger_add(walk_ledger(walk), LEFT_OUT_FUNCTION_NAME_ENDS, cut - MIN(cut, jit->cut_names));
		jit->cut_names = cut;
	}
	/* A large map that keeps growing must not take more than a hundredth of our time. */
	jit->retry_after = cache->now + MAX(RETRY_TIME, 100 * (clock_ns(CLOCK_MONOTONIC) - began));
	return symbols_find(&jit->symbols, walk->pc);
}

static enum runtime_step step(struct walk *walk, struct runtime_state **state)
{
	if (walk->info)
		return STEP_DECLINED;
	if (!*state && (*state = calloc(1, sizeof(struct jit))))
		(*state)->free = free_jit;

	struct jit *jit = (struct jit *)*state;
	const struct symbol *symbol = jit ? find_symbol(walk, jit) : NULL;

	if (!symbol && walk->vma->dso)
		return STEP_DECLINED;

	const char *name =
		symbol ? frame_list_text(walk->list, "%s", symbol_name(&jit->symbols, symbol)) : JIT_FILE;

	frame_list_add(walk->list, frame_named(name, JIT_FILE));
	return runtime_stepped(unwind_by_frame_pointer(&walk->state, walk->copy));
}

const struct runtime jit_runtime = { .step = step };
