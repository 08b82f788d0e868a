/* Bounds the memory that a translator takes, whatever the file. */
#include "base/units.h"
#include "input/translator.h"

#define HELD_LIMIT (32 * MIB)
/* Our own chunks grow with the machine, and each has to be held whole. */
#define HELD_PER_CPU (96 * KIB)
#define TABLE_LIMIT (48 * MIB)
#define MOST_LANE_SLACK (24 * MIB)

enum {
	BYTES_PER_ENTRY = 80 /* About what an entry takes in its map and in malloc, beside its own size. */
};

size_t translate_held_limit(const struct translator *translator)
{
	const struct trace_info *info = &translator->info;

	return MAX(HELD_LIMIT,
		   info->format_version ? info->machine.cpus * HELD_PER_CPU : translator->least_held_limit);
}

bool translate_hold(struct translator *translator, size_t bytes)
{
	/* Nothing can be released in the middle of a packet, so the last one may go over the limit. */
	if (translator->held_bytes + bytes > translate_held_limit(translator) * 3 / 2)
		translator->excess = "more events in one packet than can be held to put them in order";
	if (!translator->excess)
		translator->held_bytes += bytes;
	return !translator->excess;
}

bool translate_charge(struct translator *translator, ptrdiff_t bytes)
{
	translator->table_bytes += bytes;
	if (translator->table_bytes > (ptrdiff_t)TABLE_LIMIT)
		translator->excess =
			"more than the limit of 48 MiB of names, stack frames, triggers and other tables";
	return !translator->excess;
}

size_t translate_entry_bytes(size_t size)
{
	return size + BYTES_PER_ENTRY;
}

void *translate_entry(struct translator *translator, struct map *table, uint64_t key, size_t size)
{
	void *entry = map_get(table, key);

	if (entry || !translate_charge(translator, (ptrdiff_t)translate_entry_bytes(size)))
		return entry;
	entry = map_get_or_add(table, key, size);
	translator->model->out_of_memory |= !entry;
	return entry;
}

/* Otherwise each of the thousands of lanes could keep the room of the most that it ever held. */
void translate_trim_lanes(struct translator *translator)
{
	struct sorter_lane *lanes = translator->sorter.lanes;
	size_t count = translator->sorter.lane_count, slack = 0;

	for (size_t i = 0; i < count; i++)
		slack += (lanes[i].capacity - lanes[i].end) * sizeof(struct event);
	for (size_t i = 0; slack > MOST_LANE_SLACK && i < count; i++) {
		struct event *trimmed = reallocarray(lanes[i].events, lanes[i].end + 1, sizeof(*trimmed));

		if (trimmed) {
			lanes[i].events = trimmed;
			lanes[i].capacity = lanes[i].end + 1;
		}
	}
}
