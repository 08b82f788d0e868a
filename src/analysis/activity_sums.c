#include "analysis/activity_sums.h"

#include <stdlib.h>

#include "base/array.h"

const char *activity_kind_name(enum activity_kind kind)
{
	static const char *const names[] = { "interrupts", "irq", "softirq", "syscall", "work", "idle" };

	return names[kind];
}

void activity_sums_add(struct activity_sums *sums, struct activity activity)
{
	struct activity *smallest = sums->items;

	for (struct activity *item = sums->items; item < sums->items + sums->count; item++) {
		if (item->kind == activity.kind && item->name == activity.name) {
			item->ns += activity.ns;
			return;
		}
		smallest = item->ns < smallest->ns ? item : smallest;
	}
	if (sums->count < ACTIVITY_LIMIT)
		sums->items[sums->count++] = activity;
	else if (activity.ns > smallest->ns)
		*smallest = activity;
}

static int compare_activities(const void *a, const void *b)
{
	return COMPARE(((const struct activity *)b)->ns, ((const struct activity *)a)->ns);
}

void activity_sums_sort(struct activity_sums *sums)
{
	qsort(sums->items, sums->count, sizeof(*sums->items), compare_activities);
}
