#include "analysis/blame.h"

#include <string.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/cpu_list.h"
#include "base/macros.h"
#include "base/text.h"

/* Without the throttle clock, a longer wait for an idle CPU could as well be a quota. */
#define LONGEST_CREDIBLE_WAKE NS_PER_MS

enum {
	FEWEST_SLICES = 4096,
	CPUS_IF_UNKNOWN = 64,
	SAMPLES_PER_WAIT = 4,
	SAMPLE_LENGTH = 256 /* In nanoseconds: enough to tell the share of a burst of interrupts. */
};

uint32_t blamer_slices_per_cpu(uint32_t cpus, uint32_t total)
{
	uint32_t slices = FEWEST_SLICES;

	while (2 * slices <= total / (cpus ? cpus : CPUS_IF_UNKNOWN))
		slices *= 2;
	return slices;
}

void blamer_init(struct blamer *blamer, struct scope *scope, bool sees_every_span)
{
	blamer->scope = blamer->activities.scope = scope;
	blamer->activities.bursts_only = !sees_every_span;
}

void blamer_note_event(struct blamer *blamer, const struct event *event, const struct task *task)
{
	if (event->kind == EVENT_FREE)
		blamer->scope->model->out_of_memory |= !exited_tasks_remember(&blamer->exited, task);
	activities_note_event(&blamer->activities, event, task);
}

void blamer_clear(struct blamer *blamer)
{
	for (size_t i = 0; i < blamer->occupant_count; i++) {
		const struct identity *who = &blamer->occupants[i].who;

		map_remove(&blamer->occupant_by_task, task_key(who->tid, who->generation));
	}
	blamer->occupant_count = 0;
	memset(blamer->breakdown, 0, sizeof(blamer->breakdown));
	blamer->busy_with.count = 0;
}

/* Returns NULL if the slice's task has been forgotten. */
static struct cpu_occupant *find_occupant(struct blamer *blamer, const struct sched_slice *slice)
{
	uint64_t key = task_key(slice->tid, slice->generation);
	uintptr_t number = (uintptr_t)map_get(&blamer->occupant_by_task, key);

	if (number)
		return &blamer->occupants[number - 1];

	const struct task *task = model_find_task(blamer->scope->model, slice->tid);
	bool alive = task && task_generation(task) == slice->generation;
	const struct identity *exited_task = alive ? NULL : exited_tasks_find(&blamer->exited, key);

	if (!alive && !exited_task)
		return NULL;
	number = blamer->occupant_count + 1;
	if (!ARRAY_RESERVE(blamer->occupants, blamer->occupant_capacity, number) ||
	    !map_put(&blamer->occupant_by_task, key, (void *)number)) {
		blamer->scope->model->out_of_memory = true;
		return NULL;
	}
	blamer->occupants[blamer->occupant_count] =
		(struct cpu_occupant){ alive ? identity_of(task) : *exited_task, slice->prio, 0 };
	return &blamer->occupants[blamer->occupant_count++];
}

static bool serves_interrupts(const struct identity *who)
{
	return who->is_kthread &&
	       (text_starts_with(who->comm.text, "ksoftirqd/") ||
		text_starts_with(who->comm.text, "ktimers/") || text_starts_with(who->comm.text, "irq/"));
}

static enum cause blame_slice(struct blamer *blamer, const struct wait *wait, const struct sched_slice *slice,
			      uint64_t ns)
{
	if (slice->tid == 0) {
		/* A preempted thread waits for an idle CPU only after a move or a throttling. */
		bool waking = !wait->preempted || wait->path.move_count || wait->path.throttled_end;

		return waking && (scope_has(blamer->scope, FEATURE_THROTTLING) || ns <= LONGEST_CREDIBLE_WAKE)
			       ? CAUSE_WAKE_FROM_IDLE
			       : CAUSE_UNKNOWN;
	}

	struct cpu_occupant *occupant = slice->tid < TID_LOST && ns ? find_occupant(blamer, slice) : NULL;

	if (!occupant)
		return CAUSE_UNKNOWN;
	occupant->ns += ns;
	occupant->prio = MIN(occupant->prio, slice->prio);
	if (serves_interrupts(&occupant->who))
		return CAUSE_IRQ;
	return slice->prio < PRIO_FIRST_NORMAL ? CAUSE_REALTIME : CAUSE_CONTENTION;
}

/* Walks back through a CPU's slices, over the part of an interval that is still known. */
struct slice_walk {
	const struct cpu_state *cpu;
	uint64_t index; /* One past the next slice. */
	uint64_t oldest;
	uint64_t from;
	uint64_t start; /* From here to `end` is the part of the latest slice that counts. */
	uint64_t end;
};

static struct slice_walk walk_begin(const struct model *model, uint16_t number, uint64_t from, uint64_t to)
{
	struct slice_walk walk = { .cpu = model_current(model, number) ? model->cpus[number] : NULL,
				   .from = from,
				   .start = to };

	if (!walk.cpu)
		return walk;
	walk.index = walk.cpu->slices.count;
	walk.oldest = RING_FIRST(&walk.cpu->slices);
	/* Most waits end in the latest slice, and need no search. */
	if (RING_LAST(&walk.cpu->slices)->start >= to)
		walk.index = walk.oldest +
			     PARTITION_POINT(i, walk.index - walk.oldest,
					     RING_AT(&walk.cpu->slices, walk.oldest + i)->start < to);
	return walk;
}

static const struct sched_slice *walk_back(struct blamer *blamer, struct slice_walk *walk)
{
	if (walk->start <= walk->from || walk->index == walk->oldest)
		return NULL;

	const struct sched_slice *slice = RING_AT(&walk->cpu->slices, --walk->index);

	walk->end = walk->start;
	walk->start = MIN(MAX(slice->start, walk->from), walk->end);
	blamer->slices_visited++;
	return slice;
}

static void blame_cpu(struct blamer *blamer, const struct wait *wait, uint16_t cpu, uint64_t from,
		      uint64_t to)
{
	if (from >= to)
		return;

	struct slice_walk walk = walk_begin(blamer->scope->model, cpu, from, to);

	activities_sum(&blamer->activities, cpu, from, to, &blamer->busy_with);
	for (const struct sched_slice *slice; (slice = walk_back(blamer, &walk));) {
		uint64_t interrupted = activities_interrupted(&blamer->activities, cpu, walk.start, walk.end);
		uint64_t ns = walk.end - walk.start - interrupted;

		blamer->breakdown[CAUSE_IRQ] += interrupted;
		blamer->breakdown[blame_slice(blamer, wait, slice, ns)] += ns;
	}
	blamer->breakdown[CAUSE_UNKNOWN] += walk.start - from;
	if (walk.start > from && walk.oldest && !blamer->activities.bursts_only)
		ledger_add(&blamer->scope->model->ledger, LEFT_OUT_OLD_SLICES, 1);
}

static uint64_t clamp(uint64_t time, uint64_t from, uint64_t to)
{
	return MIN(MAX(time, from), to);
}

static void blame_path(struct blamer *blamer, const struct wait *wait, uint64_t from, uint64_t to)
{
	const struct wait_path *path = &wait->path;
	uint64_t start = clamp(path->known_from, from, to);

	blamer->breakdown[CAUSE_UNKNOWN] += start - from;
	for (size_t i = 0; i < path->move_count; i++) {
		uint64_t end = clamp(path->move_times[i], start, to);

		blame_cpu(blamer, wait, path->moved_from[i], start, end);
		start = end;
	}
	blame_cpu(blamer, wait, wait->cpu, start, to);
}

void blamer_add_wait(struct blamer *blamer, const struct wait *wait, uint64_t from, uint64_t to)
{
	from = MAX(from, wait->start);
	to = MIN(to, wait->end);
	if (from >= to)
		return;

	/* Whoever ran while the thread was throttled did not keep it waiting. */
	uint64_t throttled_start = clamp(wait->path.throttled_start, from, to);
	uint64_t throttled_end = clamp(wait->path.throttled_end, from, to);

	blame_path(blamer, wait, from, throttled_start);
	blamer->breakdown[CAUSE_THROTTLED] += throttled_end - throttled_start;
	blame_path(blamer, wait, throttled_end, to);
}

void blamer_sample_wait(struct blamer *blamer, const struct wait *wait, uint64_t weight)
{
	uint64_t step = (wait->end - wait->start) / SAMPLES_PER_WAIT,
		 scale = weight / SAMPLES_PER_WAIT / SAMPLE_LENGTH;

	for (uint64_t i = 0, time = wait->start + step / 2; i < SAMPLES_PER_WAIT; i++, time += step)
		blamer_add_wait(blamer, wait, time, time + SAMPLE_LENGTH);
	for (enum cause cause = 0; cause < CAUSE_COUNT; cause++)
		blamer->breakdown[cause] *= scale;
	for (size_t i = 0; i < blamer->occupant_count; i++)
		blamer->occupants[i].ns *= scale;
}

static int compare_occupants(const void *left, const void *right)
{
	const struct cpu_occupant *a = left, *b = right;

	return a->ns != b->ns ? COMPARE(b->ns, a->ns) : COMPARE(a->who.tid, b->who.tid);
}

void blamer_sort_occupants(struct blamer *blamer)
{
	if (blamer->occupant_count > 1)
		qsort(blamer->occupants, blamer->occupant_count, sizeof(*blamer->occupants),
		      compare_occupants);
}

uint64_t blamer_forbidden_idle(struct blamer *blamer, const struct task *task, const struct wait *wait,
			       uint16_t *cpu)
{
	const struct model *model = blamer->scope->model;
	const char *allowed = string_pool_get(&model->strings, task->traits.affinity);
	uint64_t most = 0;

	for (uint16_t number = 0; allowed && number < model->cpu_capacity; number++) {
		if (!model_current(model, number) || cpu_list_contains(allowed, number))
			continue;

		struct slice_walk walk = walk_begin(model, number, wait->start, wait->end);
		uint64_t idle = 0;

		for (const struct sched_slice *slice; (slice = walk_back(blamer, &walk));)
			idle += slice->tid ? 0 : walk.end - walk.start;
		if (idle > most) {
			most = idle;
			*cpu = number;
		}
	}
	return most;
}

void blamer_release(struct blamer *blamer)
{
	activities_release(&blamer->activities);
	exited_tasks_release(&blamer->exited);
	map_release(&blamer->occupant_by_task, NULL);
	free(blamer->occupants);
}
