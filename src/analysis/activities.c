#include "analysis/activities.h"

#include <inttypes.h>

#include "base/array.h"
#include "base/macros.h"
#include "base/ring.h"
#include "event/syscalls.h"
#include "event/tracepoint.h"
#include "tracepoint_records.h"

#define IDLE_STATE_NONE UINT32_MAX

enum {
	FEWEST_INTERVALS = 64,
	INTERVALS_KEPT = 16384
};

/* An activity that has begun, and has not been seen to end. */
struct ongoing {
	uint64_t since; /* 0 if there is none. */
	enum activity_kind kind;
	uint32_t name; /* For a burst, its interrupt_source. */
};

struct interval {
	struct ongoing what;
	uint64_t end;
	float share; /* The part of that time that counts, since a burst has pauses. */
};

/* The intervals are in order, and do not overlap. */
typedef RING(struct interval) interval_ring;

struct cpu_activities {
	interval_ring handlers;
	interval_ring tasks; /* System calls, work and idle states. */
	interval_ring steal;
	interval_ring memory; /* Reclaim and compaction. */
	struct ongoing irq;
	struct ongoing softirq;
	struct ongoing idle_state;
	uint32_t khz;
};

/* A ring starts small, since a trace can have thousands of CPUs. It can grow until it first wraps. */
static bool make_room(interval_ring *log)
{
	if (!log->items)
		return RING_RESERVE(log, FEWEST_INTERVALS);

	uint64_t capacity = log->mask + 1;

	if (log->count < capacity || capacity == INTERVALS_KEPT)
		return true;

	struct interval *items = reallocarray(log->items, 2 * capacity, sizeof(*items));

	if (!items)
		return false;
	log->items = items;
	log->mask = 2 * capacity - 1;
	return true;
}

/* Logs an activity up to `end`, without the part that the log already covers. */
static void log_share(struct activities *activities, interval_ring *log, struct ongoing what, uint64_t end,
		      float share)
{
	if (!what.since)
		return;
	if (log->count)
		what.since = MAX(what.since, RING_LAST(log)->end);
	if (what.since >= end)
		return;
	if (what.kind <= ACTIVITY_SOFTIRQ)
		activities->last_detour = end;
	if (make_room(log))
		*RING_PUSH(log) = (struct interval){ what, end, share };
	else
		activities->scope->model->out_of_memory = true;
}

static void log_until(struct activities *activities, interval_ring *log, struct ongoing what, uint64_t end)
{
	log_share(activities, log, what, end, 1);
}

/* A burst inside a handler that tracepoints show is skipped: that is logged by name when it ends. */
static void log_burst(struct activities *activities, struct cpu_activities *cpu, const struct event *burst)
{
	uint64_t now = activities->scope->model->now, ns = MIN(burst->interrupt.ns, now);

	activities->scope->irq_is_upper_bound |= !scope_has(activities->scope, FEATURE_HANDLER_TIME);
	if (ns > burst->interrupt.paused_ns && !cpu->irq.since && !cpu->softirq.since)
		log_share(activities, &cpu->handlers,
			  (struct ongoing){ now - ns, ACTIVITY_BURST, burst->interrupt.source }, now,
			  1 - (float)burst->interrupt.paused_ns / (float)ns);
}

static void *get_or_add(struct activities *activities, struct map *map, uint64_t key, size_t size)
{
	void *value = map_get_or_add(map, key, size);

	activities->scope->model->out_of_memory |= !value;
	return value;
}

static struct cpu_activities *cpu_of(struct activities *activities, uint64_t cpu)
{
	return get_or_add(activities, &activities->cpus, cpu, sizeof(struct cpu_activities));
}

/* Returns an activity that begins now. If `name` is NULL, the number stands for it. */
static struct ongoing begin(struct activities *activities, const struct tracepoint *tracepoint,
			    enum activity_kind kind, const char *name, uint64_t number)
{
	struct model *model = activities->scope->model;
	char text[24];

	if (!name)
		snprintf(text, sizeof(text), "%" PRId64, (int64_t)number);
	name = name ? name : text;

	uint32_t id = string_pool_intern(&model->strings, name, strlen(name));

	return (struct ongoing){ id && !tracepoint->type->unpaired ? model->now : 0, kind, id };
}

static struct ongoing begin_named(struct activities *activities, const struct tracepoint *tracepoint,
				  enum activity_kind kind, const char *field)
{
	const struct tracepoint_value *value = tracepoint_find(tracepoint, field);
	char buffer[VALUE_TEXT_SIZE];

	return begin(activities, tracepoint, kind,
		     value ? tracepoint_value_text(tracepoint, value, buffer) : "",
		     value ? value->number : 0);
}

static void note_handler(struct activities *activities, struct cpu_activities *cpu,
			 const struct tracepoint *tracepoint)
{
	enum tracepoint_role role = tracepoint->type->role;
	uint64_t now = activities->scope->model->now;

	if (role == ROLE_IRQ_ENTER || role == ROLE_SOFTIRQ_EXIT)
		log_until(activities, &cpu->handlers, cpu->softirq, now);
	if (role == ROLE_IRQ_EXIT)
		log_until(activities, &cpu->handlers, cpu->irq, now);
	cpu->irq = role == ROLE_IRQ_ENTER ? begin_named(activities, tracepoint, ACTIVITY_IRQ, "name")
					  : (struct ongoing){ 0 };
	if (role == ROLE_SOFTIRQ_ENTER)
		cpu->softirq = begin_named(activities, tracepoint, ACTIVITY_SOFTIRQ, "vec");
	else if (role == ROLE_SOFTIRQ_EXIT)
		cpu->softirq.since = 0;
}

/* Logs the part of the task's present slice that it spent on `what`. */
static void log_slice(struct activities *activities, const struct task *task, struct ongoing what,
		      uint64_t end)
{
	struct cpu_activities *cpu =
		what.since && task->state == STATE_RUNNING ? cpu_of(activities, task->cpu) : NULL;

	what.since = MAX(what.since, task->since);
	if (cpu)
		log_until(activities, &cpu->tasks, what, end);
}

static struct ongoing *ongoing_of(struct activities *activities, const struct task *task)
{
	struct cpu_activities *cpu = task->kind == TASK_IDLE ? cpu_of(activities, task->cpu) : NULL;

	if (task->kind == TASK_IDLE)
		return cpu ? &cpu->idle_state : NULL;
	return get_or_add(activities, &activities->threads, (uint32_t)task->tid, sizeof(struct ongoing));
}

static struct ongoing begin_syscall(struct activities *activities, const struct tracepoint *tracepoint,
				    uint64_t number)
{
	const char *name =
		syscalls_match(activities->scope->machine->architecture) ? syscall_name(number) : NULL;
	char text[32];

	if (number / SYSCALL_32_BIT == 1) {
		snprintf(text, sizeof(text), "%" PRIu64 " (32-bit)", number % SYSCALL_32_BIT);
		name = text;
	}
	return begin(activities, tracepoint, ACTIVITY_SYSCALL, name, number);
}

static void note_thread(struct activities *activities, const struct task *task,
			const struct tracepoint *tracepoint)
{
	enum tracepoint_role role = tracepoint->type->role;
	struct ongoing *ongoing = ongoing_of(activities, task);
	uint64_t number = tracepoint->count
				  ? tracepoint_number(tracepoint, role == ROLE_IDLE_STATE ? "state" : "id")
				  : 0;

	if (!ongoing)
		return;
	log_slice(activities, task, *ongoing, activities->scope->model->now);
	if (role == ROLE_SYSCALL_ENTER)
		*ongoing = begin_syscall(activities, tracepoint, number);
	else if (role == ROLE_WORK_START)
		*ongoing = begin_named(activities, tracepoint, ACTIVITY_WORK, "function");
	else if (role == ROLE_IDLE_STATE && (uint32_t)number != IDLE_STATE_NONE)
		*ongoing = begin(activities, tracepoint, ACTIVITY_IDLE_STATE, NULL, number);
	else
		ongoing->since = 0;
}

static void note_tracepoint(struct activities *activities, const struct event *event, const struct task *task)
{
	const struct tracepoint *tracepoint = event->tracepoint;
	struct cpu_activities *cpu;

	activities->has_tracepoints = true;
	switch (tracepoint->type->role) {
	case ROLE_IRQ_ENTER ... ROLE_SOFTIRQ_EXIT:
		if ((cpu = cpu_of(activities, event->cpu)))
			note_handler(activities, cpu, tracepoint);
		break;
	case ROLE_SYSCALL_ENTER ... ROLE_SYSCALL_EXIT:
	case ROLE_WORK_START ... ROLE_WORK_END:
	case ROLE_IDLE_STATE:
		if (task)
			note_thread(activities, task, tracepoint);
		break;
	case ROLE_FREQUENCY:
		if ((cpu = cpu_of(activities, (uint16_t)tracepoint_number(tracepoint, "cpu_id"))))
			cpu->khz = (uint32_t)tracepoint_number(tracepoint, "state");
		break;
	default:
		break;
	}
}

/* After a loss, whatever had begun may have ended unseen. */
static void forget_ongoing(struct activities *activities)
{
	struct cpu_activities *cpu;

	map_release(&activities->threads, free);
	MAP_FOR_EACH(&activities->cpus, cpu)
		cpu->irq.since = cpu->softirq.since = cpu->idle_state.since = 0;
}

void activities_note_event(struct activities *activities, const struct event *event, const struct task *task)
{
	uint64_t now = activities->scope->model->now;
	struct cpu_activities *cpu;

	if (event->kind == EVENT_INTERRUPT && (cpu = cpu_of(activities, event->cpu))) {
		log_burst(activities, cpu, event);
	} else if (event->kind == EVENT_DETOUR && (cpu = cpu_of(activities, event->cpu))) {
		log_until(activities, event->detour.kind == DETOUR_STEAL ? &cpu->steal : &cpu->memory,
			  (struct ongoing){ .since = now - MIN(event->detour.ns, now - 1) }, now);
	} else if (event->kind == EVENT_TRACEPOINT && !activities->bursts_only &&
		   now > activities->blind_until) {
		note_tracepoint(activities, event, task);
	} else if (event->kind == EVENT_TRACEPOINT_LOSS) {
		activities->blind_until = MAX(activities->blind_until, tracepoint_loss_end(event));
		forget_ongoing(activities);
	} else if (event->kind == EVENT_LOSS && event->flags & EVENT_GAP) {
		forget_ongoing(activities);
	} else if (event->kind == EVENT_FREE) {
		free(map_get(&activities->threads, (uint32_t)task->tid));
		map_remove(&activities->threads, (uint32_t)task->tid);
	}
}

void activities_note_span(struct activities *activities, const struct state_span *span)
{
	if (span->state != STATE_RUNNING || !activities->has_tracepoints)
		return;

	const struct ongoing *ongoing = map_get(&activities->threads, (uint32_t)span->task->tid);

	if (ongoing)
		log_slice(activities, span->task, *ongoing, span->end);

	struct cpu_activities *cpu = map_get(&activities->cpus, span->task->cpu);

	/* A real-time kernel can preempt a softirq. */
	if (cpu && cpu->softirq.since) {
		log_until(activities, &cpu->handlers, cpu->softirq, span->end);
		cpu->softirq.since = 0;
	}
}

/* Returns the logged time within [from, to). Adds its named parts to `sums`, unless that is NULL. */
static uint64_t overlap(const interval_ring *log, uint64_t from, uint64_t to, struct activity_sums *sums)
{
	uint64_t oldest = RING_FIRST(log), total = 0;

	if (!log->count || RING_LAST(log)->end <= from)
		return 0;

	uint64_t first =
		oldest + PARTITION_POINT(i, log->count - oldest, RING_AT(log, oldest + i)->end <= from);

	for (uint64_t i = first; i < log->count && RING_AT(log, i)->what.since < to; i++) {
		const struct interval *interval = RING_AT(log, i);
		uint64_t ns = MIN(interval->end, to) - MAX(interval->what.since, from);

		if (interval->share < 1)
			ns = (uint64_t)((double)ns * interval->share);
		total += ns;
		if (sums && interval->what.kind != ACTIVITY_BURST)
			activity_sums_add(sums,
					  (struct activity){ interval->what.kind, interval->what.name, ns });
	}
	return total;
}

struct detours activities_find_detours(const struct activities *activities, uint16_t number, uint64_t from,
				       uint64_t to)
{
	const struct cpu_activities *cpu = from < to ? map_get(&activities->cpus, number) : NULL;
	struct detours taken = { 0 };

	if (!cpu)
		return taken;
	/* A handler or a reclaim can only seem long because the hypervisor took the CPU in the middle of it.
	 */
	taken.steal_ns = overlap(&cpu->steal, from, to, NULL);
	taken.irq_ns = overlap(&cpu->handlers, from, to, NULL);
	taken.irq_ns = MIN(taken.irq_ns, to - from - taken.steal_ns);
	taken.memory_ns = overlap(&cpu->memory, from, to, NULL);
	taken.memory_ns = MIN(taken.memory_ns, to - from - taken.steal_ns - taken.irq_ns);
	return taken;
}

const char *activities_main_handler(const struct activities *activities, uint16_t number, uint64_t from,
				    uint64_t to)
{
	static const char *const sources[] = {
		[INTERRUPT_DEVICE] = "device", [INTERRUPT_TIMER] = "timer", [INTERRUPT_SOFTIRQ] = "softirq"
	};
	const struct cpu_activities *cpu = map_get(&activities->cpus, number);
	struct activity_sums sums = { 0 };
	uint64_t all = 0;

	for (uint64_t i = cpu ? cpu->handlers.count : 0;
	     cpu && i-- > RING_FIRST(&cpu->handlers) && RING_AT(&cpu->handlers, i)->end > from;) {
		const struct interval *interval = RING_AT(&cpu->handlers, i);
		uint64_t start = MAX(interval->what.since, from),
			 ns = MAX(MIN(interval->end, to), start) - start;

		activity_sums_add(&sums, (struct activity){ interval->what.kind, interval->what.name, ns });
		all += ns;
	}
	activity_sums_sort(&sums);
	if (!sums.count || sums.items[0].ns < all - all / 10)
		return NULL;
	if (sums.items[0].kind != ACTIVITY_BURST)
		return string_pool_get(&activities->scope->model->strings, sums.items[0].name);
	return sums.items[0].name < ARRAY_SIZE(sources) ? sources[sums.items[0].name] : NULL;
}

static bool has_forgotten(const interval_ring *log, uint64_t time)
{
	return RING_FIRST(log) && RING_AT(log, RING_FIRST(log))->what.since > time;
}

void activities_sum(const struct activities *activities, uint16_t number, uint64_t from, uint64_t to,
		    struct activity_sums *sums)
{
	const struct cpu_activities *cpu = map_get(&activities->cpus, number);

	if (cpu && activities->has_tracepoints) {
		ledger_add(&activities->scope->model->ledger, LEFT_OUT_OLD_ACTIVITIES,
			   has_forgotten(&cpu->handlers, from) || has_forgotten(&cpu->tasks, from));
		overlap(&cpu->handlers, from, to, sums);
		overlap(&cpu->tasks, from, to, sums);
	}
}

void activities_sum_thread(const struct activities *activities, int32_t tid, uint64_t ns,
			   struct activity_sums *sums)
{
	const struct ongoing *ongoing = map_get(&activities->threads, (uint32_t)tid);

	if (ongoing && ongoing->since)
		activity_sums_add(sums, (struct activity){ ongoing->kind, ongoing->name, ns });
}

uint32_t activities_cpu_khz(const struct activities *activities, uint16_t number)
{
	const struct cpu_activities *cpu = map_get(&activities->cpus, number);

	return cpu ? cpu->khz : 0;
}

static void free_cpu(void *pointer)
{
	struct cpu_activities *cpu = pointer;

	free(cpu->handlers.items);
	free(cpu->tasks.items);
	free(cpu->steal.items);
	free(cpu->memory.items);
	free(cpu);
}

void activities_release(struct activities *activities)
{
	map_release(&activities->cpus, free_cpu);
	map_release(&activities->threads, free);
}
