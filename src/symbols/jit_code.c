#include "symbols/jit_code.h"

#include <string.h>

#include "base/array.h"
#include "base/macros.h"
#include "base/units.h"

#define LEAST_TO_COMPACT MIB
#define MOST_IN_USE (32 * MIB)
#define MOST_MEMORY (MOST_IN_USE + 8 * MIB)

enum {
	/* A lookup searches this many new functions one by one, so that a growing map is seldom sorted. */
	MOST_UNSORTED = 512,
	LONGEST_SEARCH = 4096,
	COMPARED_NEIGHBOURS = 8,
	HEAP_OVERHEAD = 16
};

static size_t memory_of(const struct jit_function *function)
{
	return sizeof(*function) + HEAP_OVERHEAD + strlen(function->name);
}

static uint64_t end_of(const struct jit_function *function)
{
	return function->start + function->size;
}

static int compare(const void *left, const void *right)
{
	const struct jit_function *a = left, *b = right;

	return a->start != b->start ? COMPARE(a->start, b->start) : COMPARE(a->number, b->number);
}

static void set_reaches(struct jit_code *code, size_t first)
{
	for (struct jit_function *at = code->functions + first; at < code->functions + code->count; at++)
		at->reach = MAX(end_of(at), at > code->functions ? at[-1].reach : 0);
	code->sorted = code->count;
}

/* Merges the new functions into the sorted ones, from the end. */
static void sort(struct jit_code *code)
{
	struct jit_function *all = code->functions;
	size_t old = code->sorted, fresh = code->count - old;
	SCOPED(free) struct jit_function *copy = old > fresh ? malloc(fresh * sizeof(*all) + 1) : NULL;

	if (!copy) {
		qsort(all, code->count, sizeof(*all), compare);
		set_reaches(code, 0);
		return;
	}
	qsort(memcpy(copy, all + old, fresh * sizeof(*all)), fresh, sizeof(*all), compare);
	for (size_t next = code->count; fresh;)
		all[--next] =
			old && compare(&all[old - 1], &copy[fresh - 1]) > 0 ? all[--old] : copy[--fresh];
	set_reaches(code, old);
}

static bool is_replaced(const struct jit_code *code, size_t index, uint64_t before)
{
	const struct jit_function *function = &code->functions[index];

	for (size_t i = index - MIN(index, COMPARED_NEIGHBOURS);
	     i < MIN(index + COMPARED_NEIGHBOURS, code->count); i++) {
		const struct jit_function *other = &code->functions[i];

		if (other->number > function->number && other->made.latest < before &&
		    other->start < end_of(function) && function->start < end_of(other))
			return true;
	}
	return false;
}

static void forget_replaced(struct jit_code *code, uint64_t before)
{
	size_t kept = 0;

	sort(code);
	for (size_t i = 0; i < code->count; i++) {
		if (is_replaced(code, i, before)) {
			code->memory -= memory_of(&code->functions[i]);
			free(MOVE(code->functions[i].name));
		}
	}
	for (size_t i = 0; i < code->count; i++)
		if (code->functions[i].name)
			code->functions[kept++] = code->functions[i];
	code->count = kept;
	code->compacted_memory = code->memory;
	set_reaches(code, 0);
}

/* Returns false if the functions in use are too many. */
static bool compact(struct jit_code *code)
{
	if (code->memory > MIN(MAX(LEAST_TO_COMPACT, 2 * code->compacted_memory), MOST_MEMORY))
		forget_replaced(code, code->needed_from);
	if (code->compacted_memory > MOST_IN_USE)
		forget_replaced(code, UINT64_MAX);
	return code->compacted_memory <= MOST_IN_USE;
}

void jit_code_add(struct jit_code *code, uint64_t start, uint64_t size, struct jit_time made,
		  const char *name, size_t length)
{
	if (code->is_full || !size || size > UINT32_MAX || start > UINT64_MAX - size || !length)
		return;

	char *copy = strndup(name, MIN(length, SYMBOL_NAME_LIMIT));

	/* Without this function, an older one would lend its name to the address. */
	if (!copy || code->added == UINT32_MAX || !compact(code) ||
	    !ARRAY_RESERVE(code->functions, code->capacity, code->count + 1)) {
		free(copy);
		jit_code_release(code);
		code->is_full = true;
		return;
	}
	code->functions[code->count] = (struct jit_function){
		.start = start, .made = made, .size = (uint32_t)size, .number = ++code->added, .name = copy
	};
	code->memory += memory_of(&code->functions[code->count++]);
	code->newest = MAX(code->newest, made.latest);
	code->cut_names += length >= SYMBOL_NAME_LIMIT;
}

static void consider(struct jit_history *history, const struct jit_function *function, uint64_t address)
{
	const struct jit_function **items = history->items;

	if (address - function->start >= function->size)
		return;
	if (history->count == JIT_HISTORY_LIMIT) {
		history->is_cut = true;
		if (function->number < items[0]->number)
			return;
		memmove(items, items + 1, --history->count * sizeof(struct jit_function *));
	}

	size_t place = history->count++;

	for (; place && items[place - 1]->number > function->number; place--)
		items[place] = items[place - 1];
	items[place] = function;
}

void jit_code_find(struct jit_code *code, uint64_t address, struct jit_history *history)
{
	if (code->count - code->sorted > MOST_UNSORTED)
		sort(code);

	size_t after = PARTITION_POINT(i, code->sorted, code->functions[i].start <= address);

	history->count = 0;
	history->is_cut = false;
	for (size_t i = after; i-- && code->functions[i].reach > address;) {
		if (after - i > LONGEST_SEARCH) {
			*history = (struct jit_history){ .is_cut = true };
			return;
		}
		consider(history, &code->functions[i], address);
	}
	for (size_t i = code->sorted; i < code->count; i++)
		consider(history, &code->functions[i], address);
}

const struct jit_function *jit_history_at(const struct jit_history *history, uint64_t time, bool *is_unsure)
{
	const struct jit_function *found = NULL;

	*is_unsure = false;
	for (size_t i = history->count; i--;) {
		const struct jit_function *function = history->items[i];

		if (function->made.earliest > time)
			continue;
		if (found && strcmp(found->name, function->name) != 0) {
			*is_unsure = true;
			return NULL;
		}
		found = found ? found : function;
		if (function->made.latest <= time)
			return found;
	}
	*is_unsure = history->is_cut;
	return history->is_cut ? NULL : found;
}

void jit_code_release(struct jit_code *code)
{
	for (size_t i = 0; i < code->count; i++)
		free(code->functions[i].name);
	free(code->functions);
	*code = (struct jit_code){ 0 };
}
