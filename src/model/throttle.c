/*
 * Time that a waiting thread lost to a cgroup's CPU quota. The kernel keeps, for each group and CPU,
 * a clock that jumps by the length of a throttled period when that period ends. We read it whenever a
 * thread of the group takes the CPU, so the first reading after a jump also dates the period's end.
 */
#include "base/clock.h"
#include "model/appliers.h"
#include "model/notify.h"

#define CLOCK_LIFETIME (300 * NS_PER_S)

/* A wait can span several periods, if the group's other threads use up the quota in between. */
enum {
	PERIODS_KEPT = 32
};

struct throttled_period {
	uint64_t end;
	uint64_t ns;
};

struct throttle_clock {
	uint64_t key;
	uint64_t last_read;
	uint64_t ns;
	uint64_t forgotten_end; /* The end of the latest period that is no longer kept. */
	RING(struct throttled_period) periods;
};

static void clock_free(void *clock)
{
	free(((struct throttle_clock *)clock)->periods.items);
	free(clock);
}

/*
 * A clock that runs slow on a slow CPU gives only a least length. Throttling ends at a refill of the quota,
 * so it lasted until the first one that is that far from its start, if that has come.
 */
static struct throttled_period period_of(uint64_t jump, struct throttle_start start, uint64_t now)
{
	uint64_t least = jump - MIN(jump, start.period / 8), length = start.to_refill;

	if (start.period && least > length)
		length += howmany(least - length, start.period) * start.period;
	length = MAX(length, jump);
	return start.period && length <= start.ago
		       ? (struct throttled_period){ now - (start.ago - length), length }
		       : (struct throttled_period){ now, jump };
}

static void advance(struct throttle_clock *clock, const struct task *task, uint64_t ns,
		    struct throttle_start start, uint64_t now)
{
	/*
	 * A clock at zero is not reported. So a first reading is a jump only for a thread that was just
	 * running without one; otherwise it may hold periods from before the capture.
	 */
	bool was_zero = task->preempted && !task->clock_seen && ns <= now - task->since + ns / 8;

	if (ns > clock->ns && (clock->ns || was_zero)) {
		struct throttled_period *oldest = RING_PUSH(&clock->periods);

		clock->forgotten_end = oldest->end;
		*oldest = period_of(ns - clock->ns, start, now);
	}
	clock->ns = ns;
}

void throttle_apply_clock(struct model *model, const struct event *event, struct task *task)
{
	uint64_t key = (uint64_t)event->cpu << 32 | event->throttle_clock.group;
	struct throttle_clock *clock = map_get_or_add(&model->throttle_clocks, key, sizeof(*clock));
	uint64_t throttled = 0, last_end = 0;

	if (!clock || !RING_RESERVE(&clock->periods, PERIODS_KEPT)) {
		model->out_of_memory = true;
		return;
	}
	clock->key = key;
	clock->last_read = model->now;
	advance(clock, task, event->throttle_clock.ns, model->cpus[event->cpu]->throttle_start, model->now);
	model->cpus[event->cpu]->throttle_start = (struct throttle_start){ 0 };
	task->clock_seen = true;
	if (task->state != STATE_RUNNABLE)
		return;

	for (uint64_t index = clock->periods.count; index-- > RING_FIRST(&clock->periods);) {
		const struct throttled_period *period = RING_AT(&clock->periods, index);

		if (period->end <= task->since)
			break;
		throttled += MIN(period->ns, period->end - task->since);
		last_end = MAX(last_end, period->end);
	}
	model_leave_out(model, LEFT_OUT_THROTTLED_PERIODS, clock->forgotten_end > task->since);
	if (throttled) {
		struct event result = *event;

		task->was_throttled = true;
		result.kind = EVENT_THROTTLED;
		result.flags = THROTTLE_QUOTA;
		result.throttled.ns = MIN(throttled, last_end - task->since);
		result.throttled.ended_ago = model->now - last_end;
		model_notify(model, &result, task);
	}
}

void model_forget_throttle_clocks(struct model *model)
{
	struct throttle_clock *clock;

	for (size_t cursor = 0; (clock = map_next(&model->throttle_clocks, &cursor));) {
		if (clock->last_read + CLOCK_LIFETIME < model->now) {
			map_remove(&model->throttle_clocks, clock->key);
			clock_free(clock);
			cursor--; /* The removal may have moved another here. */
		}
	}
}

void throttle_release(struct model *model)
{
	map_release(&model->throttle_clocks, clock_free);
}
