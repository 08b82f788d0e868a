/* The time that a deadline task waits for its next budget, or a real-time task for its class's next share. */
#pragma once

#include "sleeps.h"

#define SHORTEST_THROTTLING_NS 50000

/* It is NULL on a kernel without groups for the fair class. */
static __always_inline struct rq *this_run_queue(struct stage *stage)
{
	struct task_struct *current = NULL;

	if (bpf_core_field_exists(current->se.cfs_rq) && !stage->run_queue) {
		current = (struct task_struct *)bpf_get_current_task();
		stage->run_queue = (__u64)BPF_CORE_READ(current, se.cfs_rq, rq);
	}
	return (struct rq *)stage->run_queue;
}

static __always_inline bool is_rt_throttled(__u64 queue_address)
{
	struct rt_rq *queue = (void *)queue_address;

	return bpf_core_field_exists(queue->rt_throttled) && BPF_CORE_READ(queue, rt_throttled);
}

/*
 * The answer holds only while an ordinary task runs. From Linux 6.12 no flag is set, and the fair class
 * simply runs ahead of real-time tasks that are ready.
 */
static __always_inline bool holds_tasks_back(__u64 queue_address)
{
	return BPF_CORE_READ((struct rt_rq *)queue_address, rt_nr_running) || is_rt_throttled(queue_address);
}

static __always_inline void end_rt_limit(struct stage *stage, __u64 time)
{
	stage->limited_queue = 0;
	stage->limit_end = time;
}

/* This runs as a real-time task leaves the CPU to an ordinary one. */
__noinline int look_for_rt_limit(__u64 time)
{
	struct task_struct *prev = (struct task_struct *)bpf_get_current_task();
	struct stage *stage = this_stage();
	__u64 queue;

	if (!stage || stage->limited_queue)
		return 0;
	if (bpf_core_field_exists(prev->rt.rt_rq))
		queue = (__u64)BPF_CORE_READ(prev, rt.rt_rq);
	else
		queue = (__u64)this_run_queue(stage) + bpf_core_field_offset(struct rq, rt);
	if (holds_tasks_back(queue)) {
		stage->limited_queue = queue;
		stage->limit_start = time;
	}
	return 0;
}

/*
 * This runs as such a task takes the CPU, whose stamp says since when it has waited. `refill` is the
 * monotonic time at which a deadline task's timer last gave it a budget.
 */
__noinline int note_rt_limit(__u64 time, int tid, int prio, __u64 refill)
{
	struct stage *stage = this_stage();
	__u64 age = stamp_age(tid, time), start = time - STAMP_NS(age), end;

	if (!stage)
		return 0;
	if (prio < 0) {
		end = time - (bpf_ktime_get_ns() - refill);
	} else {
		/* A task of another group, or one that was boosted, runs in spite of the limit. */
		if (stage->limited_queue && is_rt_throttled(stage->limited_queue))
			return 0;
		if (stage->limited_queue)
			end_rt_limit(stage, time);
		start = start > stage->limit_start ? start : stage->limit_start;
		end = stage->limit_end;
	}

	__u64 ago = (time - end) >> LIMIT_UNIT_SHIFT;

	if (age & STAMP_TID_MASK || (__s64)(end - start) < SHORTEST_THROTTLING_NS || is_hidden(tid) ||
	    ago != BITS_GET(BITS_LIMIT_AGO, BITS_PUT(BITS_LIMIT_AGO, ago)))
		return 0;
	stage_push_note(stage, time,
			BITS_PUT(BITS_KIND, RECORD_NOTE_RT_LIMIT) | BITS_PUT(BITS_TID, tid) |
				BITS_PUT(BITS_LIMIT_IS_DEADLINE, prio < 0) | BITS_PUT(BITS_LIMIT_AGO, ago) |
				BITS_PUT_CLAMPED(BITS_LIMIT_LENGTH, (end - start) >> LIMIT_UNIT_SHIFT));
	return 0;
}

static __always_inline void rt_limits_on_switch(__u64 time, int prev_prio, struct task_struct *next,
						int next_prio)
{
	/* The stopper thread runs in spite of the limit, so its turn does not end that. */
	if (!next_prio && next->flags & PF_KTHREAD)
		return;
	if (next_prio < MAX_RT_PRIO)
		note_rt_limit(time, next->pid, next_prio, (__u64)next->dl.dl_timer.node.expires);
	else if (prev_prio < MAX_RT_PRIO)
		look_for_rt_limit(time);
}
