#include "analysis/usual_stack.h"

static const struct profile_stack *stack_of(struct map_sum sum)
{
	return (const struct profile_stack *)(uintptr_t)sum.key;
}

/* Level 0 is the outermost frame. */
static uint32_t name_at(const struct profile *profile, const struct profile_stack *stack, size_t level)
{
	return profile_frame(profile, stack, stack->depth - 1 - level)->name;
}

/* Keeps the samples that have the commonest function at that level, if one has a majority. Returns their
 * number. */
static size_t keep_majority(const struct profile *profile, struct map_sum *sums, size_t count, size_t level,
			    uint64_t all)
{
	uint64_t lead = 0, votes = 0;
	uint32_t name = 0;
	size_t kept = 0;

	for (const struct map_sum *sum = sums; sum < sums + count; sum++) {
		if (stack_of(*sum)->depth <= level)
			continue;
		if (name_at(profile, stack_of(*sum), level) == name) {
			lead += sum->amount;
		} else if (sum->amount > lead) {
			name = name_at(profile, stack_of(*sum), level);
			lead = sum->amount - lead;
		} else {
			lead -= sum->amount;
		}
	}
	for (size_t i = 0; i < count; i++) {
		if (stack_of(sums[i])->depth > level && name_at(profile, stack_of(sums[i]), level) == name) {
			votes += sums[i].amount;
			sums[kept++] = sums[i];
		}
	}
	return 2 * votes > all ? kept : 0;
}

/* Every stack of a thread begins with these, so they say nothing of its work. */
static bool is_entry_point(const char *name)
{
	static const char *const names[] = { "_start",
					     "__libc_start_main",
					     "__libc_start_call_main",
					     "clone",
					     "clone3",
					     "__clone",
					     "__clone3",
					     "start_thread",
					     "runtime.goexit",
					     "runtime.goexit.abi0" };

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (strcmp(name, names[i]) == 0)
			return true;
	return false;
}

static bool says_nothing(const struct profile *profile, struct outer_stack part)
{
	for (size_t i = part.first; i < part.stack->depth; i++)
		if (!is_entry_point(profile_text(profile, profile_frame(profile, part.stack, i)->name)))
			return false;
	return true;
}

struct outer_stack usual_stack_of(const struct profile *profile, const struct map *samples)
{
	struct map_sum sum, *sums = samples->count ? calloc(samples->count, sizeof(*sums)) : NULL;
	struct outer_stack usual = { 0 };
	size_t count = 0;
	uint64_t all = 0;

	if (!sums)
		return usual;
	FOR_EACH_SUM(samples, sum) {
		sums[count++] = sum;
		all += sum.amount;
	}
	for (size_t level = 0; (count = keep_majority(profile, sums, count, level, all)); level++)
		usual = (struct outer_stack){ stack_of(*sums), stack_of(*sums)->depth - 1 - level };
	free(sums);
	return usual.stack && says_nothing(profile, usual) ? (struct outer_stack){ 0 } : usual;
}
