#include "model/sched.h"

#include <stdio.h>
#include <string.h>

#include "base/array.h"
#include "model/bypass.h"
#include "model/loss.h"
#include "model/notify.h"

/*
 * Perfetto has no unknown state. Parked is the one that nobody counts as running, waiting or sleeping,
 * so the thread that held a CPU when a gap began is shown as that.
 */
enum {
	SWITCH_INTO_GAP = SWITCH_PARKED
};

static struct cpu_state *add_cpu(struct model *model, uint16_t number)
{
	size_t slices = MAX(model->observers.slices_kept, 1);
	struct cpu_state *cpu = calloc(1, sizeof(*cpu) + slices * sizeof(struct sched_slice));

	if (!cpu || !ARRAY_RESERVE(model->cpus, model->cpu_capacity, number + 1U)) {
		free(cpu);
		model->out_of_memory = true;
		return NULL;
	}
	cpu->slices.items = (struct sched_slice *)(cpu + 1);
	cpu->slices.mask = slices - 1;
	cpu->idle = (struct task){ .kind = TASK_IDLE, .cpu = number, .prio = PRIO_DEFAULT, .has_comm = true };
	snprintf(cpu->idle.comm.text, COMM_SIZE, "swapper/%u", number);
	cpu->lost = (struct task){
		.kind = TASK_LOST,
		.tid = TID_LOST + number,
		.cpu = number,
		.prio = PRIO_DEFAULT,
		.comm = { "[lost]" },
		.has_comm = true,
	};
	cpu->filtered = cpu->lost;
	cpu->filtered.kind = TASK_FILTERED;
	cpu->filtered.tid = TID_FILTERED + number;
	cpu->filtered.comm = (struct comm){ "[filtered]" };
	model->cpus[number] = cpu;
	return cpu;
}

static inline struct cpu_state *get_cpu(struct model *model, uint16_t number)
{
	return number < model->cpu_capacity && model->cpus[number] ? model->cpus[number]
								   : add_cpu(model, number);
}

struct cpu_state *sched_get_cpu(struct model *model, uint16_t number)
{
	return get_cpu(model, number);
}

static inline struct task *get_task(struct model *model, struct cpu_state *cpu, int32_t tid)
{
	if ((uint32_t)tid - 1 >= TID_LOST - 1)
		return !tid ? &cpu->idle : tid >= TID_FILTERED ? &cpu->filtered : &cpu->lost;

	struct task *task = model_find_task(model, tid);

	if (UNLIKELY(!task) && !(task = task_table_get(&model->tasks, tid)))
		model->out_of_memory = true;
	return task;
}

struct task *sched_get_task(struct model *model, struct cpu_state *cpu, int32_t tid)
{
	return get_task(model, cpu, tid);
}

static inline void take_name(struct model *model, struct task *task, uint32_t name)
{
	if (UNLIKELY(name && name != task->name) && task->kind == TASK_THREAD)
		task_rename(task, comm_from(string_pool_get(&model->strings, name), COMM_SIZE), name);
}

uint64_t sched_sleep_start(const struct model *model, const struct task *task)
{
	bool is_known = (task_is_asleep(task) || !task->since) && !loss_may_hide(model, task);

	return is_known ? task->since : model->now;
}

static void note_sleep(const struct model *model, struct task *task, uint64_t start, uint64_t end)
{
	struct last_sleep *sleep = SLOT_OF(task, model->offcpu.last_sleep);

	sleep->start = start;
	sleep->end = end;
}

/* The task may have run unseen in a gap on its CPU, and nothing since has shown that it still waits. */
static bool may_have_run(const struct model *model, const struct task *task)
{
	const struct task *current = model_current(model, task->cpu);

	return current && (current->kind == TASK_LOST || model->cpus[task->cpu]->lost.since > task->since);
}

enum task_state model_known_state(const struct model *model, const struct task *task)
{
	bool is_unknown =
		loss_may_hide(model, task) || (task->state == STATE_RUNNABLE && may_have_run(model, task));

	return is_unknown && task->state != STATE_RUNNING ? STATE_UNKNOWN : task->state;
}

static void tell(struct model *model, struct state_span span)
{
	const struct task *task = span.task;

	if (UNLIKELY(model->bypass.step))
		return;
	if (span.state != STATE_RUNNING) {
		if (task->kind != TASK_THREAD || span.state == STATE_DEAD || !task->since)
			return;
		if (UNLIKELY(span.unfinished || (loss_overlaps(model, task) && loss_may_hide(model, task))))
			span.state = model_known_state(model, task);
	}
	/* Observers know nothing of what went on in a bypass, so they could not explain that part. */
	span.start = MIN(MAX(span.start, model->bypass.ended), span.end);
	observers_tell_span(&model->observers, &span);
}

static void tell_span(struct model *model, struct task *task, uint64_t end, const struct wakeup *wakeup)
{
	tell(model, (struct state_span){ task, task->since, end, wakeup, task->state, model->finished });
}

void sched_tell_open_waits(struct model *model, uint64_t end)
{
	struct task *task;

	if (!model->observers.wants_spans)
		return;
	MAP_FOR_EACH(&model->tasks.by_tid, task)
		if (task->state == STATE_RUNNABLE || task->state == STATE_BLOCKED ||
		    (task->state == STATE_SLEEPING && task->lock))
			tell(model, (struct state_span){ task, task->since, end, NULL, task->state, true });
}

static ALWAYS_INLINE bool wants_span(const struct model *model, const struct task *task, uint64_t end)
{
	return end - task->since >= model->observers.shortest_span && model->observers.wants_spans;
}

static ALWAYS_INLINE void end_span(struct model *model, struct task *task, uint64_t end)
{
	if (wants_span(model, task, end))
		tell_span(model, task, end, NULL);
}

static ALWAYS_INLINE void enter_state(struct model *model, struct task *task, enum task_state state)
{
	end_span(model, task, model->now);
	task->state = (uint8_t)state;
	task->since = model->now;
}

void sched_enter_state(struct model *model, struct task *task, enum task_state state)
{
	enter_state(model, task, state);
}

/*
 * A wakeup can reach a thread that is still on its CPU. Either it cancels the sleep or the thread
 * leaves already woken; only a switch-in with no further wakeup shows that it was the latter.
 */
void sched_settle_early_wakeup(struct model *model, struct task *task)
{
	if (task->woken_early && task_is_asleep(task)) {
		tell_span(model, task, task->since, &task->early_wakeup);
		sched_make_runnable(task, task->since);
		if (model->offcpu.from)
			note_sleep(model, task, 0, 0);
	}
	task->woken_early = false;
}

/* Whether the event shows that the task, which seems to sleep, has not run in a loss. */
static bool vouches_for_sleep(struct model *model, const struct event *event, struct task *task)
{
	uint32_t switches = event->sw.switches;

	if (event->flags & EVENT_UNBROKEN || (switches && switches == task->switches)) {
		task->vouched_at = model->now;
		return true;
	}
	return switches && loss_find_on_cpu(model, task, event->cpu);
}

void sched_find_asleep(struct model *model, const struct event *event, struct task *task)
{
	enum task_state state = sched_state_after(event->sw.prev_state);
	struct event news = *event;

	if (task->kind != TASK_THREAD || task->state == STATE_DEAD ||
	    (state != STATE_SLEEPING && state != STATE_BLOCKED))
		return;
	if (model_known_state(model, task) != STATE_UNKNOWN) {
		task->switches = task_is_asleep(task) ? event->sw.switches : 0;
		return;
	}
	news.flags = task_is_asleep(task) && vouches_for_sleep(model, event, task) ? EVENT_UNBROKEN : 0;
	if (!news.flags) {
		/* The span that ends here is unknown, whichever of the reasons made it so. */
		task->state = STATE_UNKNOWN;
		enter_state(model, task, state);
		task->found_at = task->vouched_at = model->now;
		task->cpu = event->cpu;
		task->left_in = (uint8_t)event->sw.prev_state;
		task->io_wait = task->woken_early = false;
		task->lock = event->sw.lock;
	}
	task->switches = event->sw.switches;
	model_notify(model, &news, task);
}

static ALWAYS_INLINE void begin_slice(struct cpu_state *cpu, struct task *task)
{
	cpu->current = task;
	*RING_PUSH(&cpu->slices) =
		(struct sched_slice){ task->since, task->tid, task->prio, task_generation(task) };
}

/* All that an ordinary switch needs. */
static ALWAYS_INLINE void hand_over(struct model *model, struct cpu_state *cpu, const struct event *event,
				    struct task *prev, struct task *next)
{
	if (UNLIKELY(loss_overlaps(model, next)) && next->state == STATE_RUNNABLE)
		loss_find_on_cpu(model, next, event->cpu);
	observers_tell(&model->observers.on_switch, event, next);
	if (prev) {
		enter_state(model, prev, sched_state_after(event->sw.prev_state));
		prev->preempted = true;
		prev->io_wait = false;
		prev->left_in = (uint8_t)event->sw.prev_state;
		prev->lock = event->sw.lock;
	}
	next->cpu = event->cpu;
	next->prio = event->sw.prio;
	enter_state(model, next, STATE_RUNNING);
	begin_slice(cpu, next);
}

/* A gap can be dated back, since a missed switch shows only at the next one. */
static void enter_gap(struct model *model, struct cpu_state *cpu, const struct event *event)
{
	struct task *prev = cpu->current;
	uint64_t start = prev ? MAX(event->time, prev->since) : model->now;

	if (prev == &cpu->lost)
		return;
	observers_tell(&model->observers.on_switch, event, &cpu->lost);
	if (prev) {
		end_span(model, prev, start);
		prev->state = STATE_UNKNOWN;
		prev->since = start;
	}
	model->missed_switches += !cpu->dropping;
	model_leave_out(model, LEFT_OUT_SWITCHES, !cpu->dropping);
	cpu->lost.state = STATE_RUNNING;
	cpu->lost.since = start;
	begin_slice(cpu, &cpu->lost);
}

static void switch_to(struct model *model, struct cpu_state *cpu, const struct event *event,
		      struct task *next)
{
	if (next == &cpu->lost) {
		enter_gap(model, cpu, event);
		return;
	}
	/* How a thread got onto the CPU in a gap was not seen, so its last state is no wait and no sleep. */
	if (cpu->current == &cpu->lost && next->state != STATE_DEAD)
		next->state = STATE_UNKNOWN;
	sched_settle_early_wakeup(model, next);
	if (cpu->dropping) {
		cpu->dropping = false;
		model->dropping_cpus--;
		model->last_drop_end = cpu->drop_end = model->now;
	}
	hand_over(model, cpu, event, cpu->current, next);
}

static void synthesize_switch(struct model *model, uint16_t number, uint64_t time, struct task *next,
			      uint16_t prev_state)
{
	struct event event = {
		.time = time,
		.kind = EVENT_SWITCH,
		.flags = EVENT_SYNTHETIC,
		.cpu = number,
		.tid = next->tid,
		.sw = { .prev_tid = TID_UNKNOWN, .prio = next->prio, .prev_state = prev_state },
	};

	switch_to(model, model->cpus[number], &event, next);
}

void sched_missed_switch(struct model *model, uint16_t number)
{
	struct cpu_state *cpu = model->cpus[number];

	synthesize_switch(model, number, RING_LAST(&cpu->slices)->start, &cpu->lost, SWITCH_INTO_GAP);
}

void sched_start_dropping(struct model *model, uint16_t number)
{
	struct cpu_state *cpu = model->cpus[number];

	model->dropping_cpus += !cpu->dropping;
	cpu->dropping = true;
	synthesize_switch(model, number, model->now, &cpu->lost, SWITCH_INTO_GAP);
}

/* A thread runs in one place, so its other CPU must have missed a switch. */
static inline void evict_from_other_cpu(struct model *model, struct task *task, uint16_t number)
{
	if (UNLIKELY(task->state == STATE_RUNNING && task->cpu != number) && task->kind == TASK_THREAD &&
	    bypass_follows(model, task))
		sched_missed_switch(model, task->cpu);
}

/* An exec from a secondary thread ends the main thread, and then swaps their tids without an event. */
static bool swapped_tids(const struct task *a, const struct task *b)
{
	return (a->leader == b && b->exited) || (b->leader == a && a->exited);
}

static void resume(struct model *model, uint16_t number, struct task *task)
{
	struct task *assumed = model->cpus[number]->current;
	uint16_t prev_state = SWITCH_IDLE;

	evict_from_other_cpu(model, task, number);
	if (assumed && swapped_tids(assumed, task))
		prev_state = SWITCH_DEAD;
	/* A hidden thread can become a chosen one in the middle of its slice. */
	else if (assumed && (assumed->kind != TASK_FILTERED || task->kind != TASK_THREAD || task->since))
		sched_missed_switch(model, number);
	if (assumed && task->state != STATE_DEAD)
		task->state = STATE_UNKNOWN;
	synthesize_switch(model, number, model->now, task, prev_state);
}

void sched_confirm_running(struct model *model, uint16_t number, int32_t tid)
{
	struct cpu_state *cpu = get_cpu(model, number);

	if (!cpu || tid == TID_UNKNOWN || (cpu->current && cpu->current->tid == tid))
		return;

	struct task *task = get_task(model, cpu, tid);

	if (task && task != cpu->current)
		resume(model, number, task);
}

static void apply_switch(struct model *model, struct cpu_state *cpu, const struct event *event,
			 struct task *next)
{
	/* The prev of a trace's first synthetic switch is a placeholder. */
	if (!(event->flags & EVENT_SYNTHETIC))
		sched_confirm_running(model, event->cpu, event->sw.prev_tid);
	else if (next == cpu->current)
		return;
	evict_from_other_cpu(model, next, event->cpu);
	switch_to(model, cpu, event, next);
}

static struct wakeup wakeup_of(const struct model *model, const struct cpu_state *cpu,
			       const struct event *event)
{
	return (struct wakeup){
		.time = model->now,
		.waker = cpu->current && cpu->current->kind < TASK_LOST ? cpu->current->tid : TID_UNKNOWN,
		.context = event->waking.context,
	};
}

static ALWAYS_INLINE void apply_waking(struct model *model, const struct cpu_state *cpu,
				       const struct event *event, struct task *task)
{
	take_name(model, task, event->waking.name);
	if (UNLIKELY(task->state == STATE_RUNNING)) {
		/* On its own CPU the wakeup is complete before the thread can leave. */
		if (task != cpu->current) {
			task->early_wakeup = wakeup_of(model, cpu, event);
			task->woken_early = true;
		}
	} else if (task->state != STATE_RUNNABLE || !task->preempted) {
		/* To be woken twice, it must have run in between without our seeing it. */
		if (UNLIKELY(task->state == STATE_RUNNABLE))
			task->state = STATE_UNKNOWN;
		/* Without a context, this may be a sched_wakeup, whose CPU is not the one that it slept on.
		 */
		if (UNLIKELY(loss_overlaps(model, task)) && task_is_asleep(task) &&
		    !(event->waking.context & WAKE_UNKNOWN))
			loss_find_on_cpu(model, task, event->waking.target_cpu);
		task->prio = event->waking.prio;
		if (UNLIKELY(model->offcpu.from))
			note_sleep(model, task, sched_sleep_start(model, task), model->now);
		if (wants_span(model, task, model->now)) {
			struct wakeup wakeup = wakeup_of(model, cpu, event);

			tell_span(model, task, model->now, &wakeup);
		}
		sched_make_runnable(task, model->now);
		task->cpu = event->waking.target_cpu;
	}
	observers_tell(&model->observers.on_waking, event, task);
}

static ALWAYS_INLINE bool is_ordinary(const struct event *event, const struct task *prev,
				      const struct task *next)
{
	return prev && (event->sw.prev_tid == prev->tid || event->sw.prev_tid == TID_UNKNOWN) &&
	       (prev->kind | next->kind) < TASK_LOST && next->state != STATE_RUNNING && !next->woken_early;
}

size_t sched_apply_run(struct model *model, const struct event *const *events, size_t count)
{
	size_t done = 0;

	for (; done < count && events[done]->kind <= EVENT_WAKING; done++) {
		const struct event *event = events[done];
		struct cpu_state *cpu = get_cpu(model, event->cpu);
		struct task *task = cpu ? get_task(model, cpu, event->tid) : NULL;

		model->now = MAX(model->now, event->time);
		if (UNLIKELY(!task))
			continue;
		if (event->kind == EVENT_WAKING) {
			apply_waking(model, cpu, event, task);
			continue;
		}
		take_name(model, task, event->sw.name);
		if (UNLIKELY(!is_ordinary(event, cpu->current, task)))
			apply_switch(model, cpu, event, task);
		else
			hand_over(model, cpu, event, cpu->current, task);
	}
	return done;
}

void sched_finish(struct model *model)
{
	struct task *task;

	for (size_t cpu = 0; cpu < model->cpu_capacity; cpu++)
		if ((task = model_current(model, cpu)))
			end_span(model, task, model->now);
	MAP_FOR_EACH(&model->tasks.by_tid, task)
		if (task->state != STATE_RUNNING)
			end_span(model, task, model->now);
}
