#include "analysis/blame.h"

#include <string.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/cpu_list.h"
#include "base/macros.h"
#include "base/text.h"

/* A wakeup picks its CPU just after it is traced. That move is not a wait on the old CPU. */
#define PLACEMENT_TIME (50 * NS_PER_US)
/* Without the throttle clock, a longer wait for an idle CPU could as well be a quota. */
#define LONGEST_CREDIBLE_WAKE NS_PER_MS

enum {
	EXITED_TASKS_KEPT = 16384,
	FEWEST_SLICES = 4096,
	SAMPLES_PER_WAIT = 4,
	SAMPLE_LENGTH = 256 /* In nanoseconds: enough to tell the share of a burst of interrupts. */
};

const char *cause_name(enum cause cause)
{
	static const char *const names[CAUSE_COUNT] = {
		"unknown", "contention", "realtime", "throttled", "irq",       "wake-from-idle",
		"lock",	   "io",	 "timer",    "thread",	  "interrupt",
	};

	return names[cause];
}

enum cause cause_largest(const uint64_t breakdown[CAUSE_COUNT])
{
	enum cause largest = CAUSE_UNKNOWN;

	for (enum cause cause = 0; cause < CAUSE_COUNT; cause++)
		if (breakdown[cause] > breakdown[largest])
			largest = cause;
	return largest;
}

void wait_path_note_event(struct wait_path *path, const struct scope *scope, const struct event *event,
			  const struct task *task)
{
	uint64_t now = scope->model->now;

	if (path->wait_start != task->since)
		*path = (struct wait_path){ .wait_start = task->since };
	if (event->kind == EVENT_THROTTLED) {
		path->throttled_end = now - MIN(event->throttled.ended_ago, now);
		path->throttled_start = path->throttled_end - MIN(event->throttled.ns, path->throttled_end);
	} else if (task->preempted || now - task->since > PLACEMENT_TIME) {
		if (path->move_count == WAIT_PATH_MOVES) {
			path->known_from = path->move_times[0];
			path->move_count--;
			memmove(path->move_times, path->move_times + 1,
				path->move_count * sizeof(*path->move_times));
			memmove(path->moved_from, path->moved_from + 1,
				path->move_count * sizeof(*path->moved_from));
		}
		path->move_times[path->move_count] = now;
		path->moved_from[path->move_count++] = event->migrate.from;
	}
}

struct wait wait_from_span(const struct scope *scope, const struct state_span *span,
			   const struct wait_path *path, uint16_t last_cpu)
{
	const struct task *task = span->task;
	struct wait wait = {
		.start = span->start, .end = span->end, .cpu = task->cpu, .preempted = task->preempted
	};

	if (path->wait_start == span->start)
		wait.path = *path;
	if (!scope_has(scope, FEATURE_MIGRATIONS) &&
	    (task->preempted ? last_cpu != task->cpu : span->unfinished))
		wait.path.known_from = span->end;
	return wait;
}

uint32_t blamer_slices_per_cpu(uint32_t cpus, uint32_t total)
{
	uint32_t slices = FEWEST_SLICES;

	while (2 * slices <= total / (cpus ? cpus : 64))
		slices *= 2;
	return slices;
}

static uint64_t task_key(int32_t tid, uint16_t generation)
{
	return (uint64_t)generation << 32 | (uint32_t)tid;
}

static void remember_exited(struct blamer *blamer, const struct task *task)
{
	if (!blamer->exited_tasks &&
	    !(blamer->exited_tasks = calloc(EXITED_TASKS_KEPT, sizeof(*blamer->exited_tasks)))) {
		blamer->scope->model->out_of_memory = true;
		return;
	}

	struct identity *exited_task = &blamer->exited_tasks[blamer->exited_count++ % EXITED_TASKS_KEPT];
	uint64_t old_key = task_key(exited_task->tid, exited_task->generation);

	if (map_get(&blamer->exited_by_task, old_key) == exited_task)
		map_remove(&blamer->exited_by_task, old_key);
	*exited_task = identity_of(task);
	blamer->scope->model->out_of_memory |= !map_put(
		&blamer->exited_by_task, task_key(exited_task->tid, exited_task->generation), exited_task);
}

void blamer_init(struct blamer *blamer, struct scope *scope, bool hears_every_span)
{
	blamer->scope = blamer->activities.scope = scope;
	blamer->activities.bursts_only = !hears_every_span;
}

void blamer_note_event(struct blamer *blamer, const struct event *event, const struct task *task)
{
	if (event->kind == EVENT_FREE)
		remember_exited(blamer, task);
	activities_note_event(&blamer->activities, event, task);
}

void blamer_clear(struct blamer *blamer)
{
	for (const struct cpu_occupant *occupant = blamer->occupants; blamer->occupant_count;
	     blamer->occupant_count--, occupant++)
		map_remove(&blamer->occupant_by_task, task_key(occupant->who.tid, occupant->who.generation));
	memset(blamer->breakdown, 0, sizeof(blamer->breakdown));
	blamer->busy_with.count = 0;
}

/* Returns NULL if the turn's task has been forgotten. */
static struct cpu_occupant *find_occupant(struct blamer *blamer, const struct sched_slice *slice)
{
	uint64_t key = task_key(slice->tid, slice->generation);
	uintptr_t number = (uintptr_t)map_get(&blamer->occupant_by_task, key);

	if (number)
		return &blamer->occupants[number - 1];

	const struct task *task = model_find_task(blamer->scope->model, slice->tid);
	bool alive = task && task_generation(task) == slice->generation;
	const struct identity *exited_task = alive ? NULL : map_get(&blamer->exited_by_task, key);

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
		/* A CPU does not go idle on a thread that it has preempted, unless something holds that back.
		 */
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

/* Walks back through a CPU's turns, over the part of [from, end) that is still known. */
struct walk {
	const struct cpu_state *cpu;
	uint64_t index; /* One past the next turn. */
	uint64_t oldest;
	uint64_t from;
	uint64_t start; /* With `end`, the current turn's part. */
	uint64_t end;
};

static struct walk walk_begin(const struct model *model, uint16_t number, uint64_t from, uint64_t to)
{
	struct walk walk = { .cpu = model_current(model, number) ? model->cpus[number] : NULL,
			     .from = from,
			     .start = to };

	if (!walk.cpu)
		return walk;
	walk.index = walk.cpu->slices.count;
	walk.oldest = walk.index - MIN(walk.index, walk.cpu->slices.mask + 1);
	if (RING_AT(&walk.cpu->slices, walk.index - 1)->start < to)
		return walk;
	for (uint64_t low = walk.oldest; low < walk.index;) {
		uint64_t middle = low + (walk.index - low) / 2;

		if (RING_AT(&walk.cpu->slices, middle)->start < to)
			low = middle + 1;
		else
			walk.index = middle;
	}
	return walk;
}

static const struct sched_slice *walk_back(struct blamer *blamer, struct walk *walk)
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

	struct walk walk = walk_begin(blamer->scope->model, cpu, from, to);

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

		struct walk walk = walk_begin(model, number, wait->start, wait->end);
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
	map_release(&blamer->exited_by_task, NULL);
	map_release(&blamer->occupant_by_task, NULL);
	free(blamer->exited_tasks);
	free(blamer->occupants);
}
