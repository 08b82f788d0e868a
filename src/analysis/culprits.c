#include "analysis/culprits.h"

#include <string.h>

#include "base/array.h"
#include "base/macros.h"

/* A new culprit may take the smallest one's place. Returns NULL when out of memory. */
static struct culprit *find_or_add(struct culprits *culprits, const struct cpu_occupant *occupant)
{
	size_t slot = 0;

	for (size_t i = 0; i < culprits->count; i++) {
		if (memcmp(&culprits->items[i].comm, &occupant->who.comm, COMM_SIZE) == 0)
			return &culprits->items[i];
		if (culprits->items[i].ns < culprits->items[slot].ns)
			slot = i;
	}
	if (culprits->count < CULPRIT_LIMIT) {
		if (!ARRAY_RESERVE(culprits->items, culprits->capacity, culprits->count + 1))
			return NULL;
		slot = culprits->count++;
	}
	culprits->items[slot] = (struct culprit){ .comm = occupant->who.comm,
						  .prio = occupant->prio,
						  .pid = occupant->who.pid,
						  .parent_pid = occupant->who.parent_pid,
						  .one_process = true };
	return &culprits->items[slot];
}

static void note_thread(struct culprit *culprit, const struct identity *who)
{
	culprit->one_process &= who->pid == culprit->pid;
	if (who->parent_pid != culprit->parent_pid)
		culprit->parent_pid = 0;
	for (uint32_t i = 0; i < culprit->thread_count; i++)
		if (culprit->more_threads || culprit->tids[i] == who->tid)
			return;
	if (culprit->thread_count < CULPRIT_IDS)
		culprit->tids[culprit->thread_count++] = who->tid;
	else
		culprit->more_threads = true;
}

bool culprits_add(struct culprits *culprits, const struct cpu_occupant *occupants, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		struct culprit *culprit = find_or_add(culprits, &occupants[i]);

		if (!culprit)
			return false;
		culprit->ns += occupants[i].ns;
		culprit->prio = MIN(culprit->prio, occupants[i].prio);
		note_thread(culprit, &occupants[i].who);
		culprits->total_ns += occupants[i].ns;
	}
	return true;
}

static int compare(const void *left, const void *right)
{
	const struct culprit *a = left, *b = right;

	return a->ns != b->ns ? COMPARE(b->ns, a->ns) : strcmp(a->comm.text, b->comm.text);
}

void culprits_sort(struct culprits *culprits)
{
	if (culprits->count)
		qsort(culprits->items, culprits->count, sizeof(*culprits->items), compare);
}

void culprits_release(struct culprits *culprits)
{
	free(culprits->items);
	*culprits = (struct culprits){ 0 };
}
