/*
 * The parts of a slice that are not the thread's own work: steal, reclaim and compaction. They are looked at
 * only now and then, at a switch or in a timer's interrupt, so that short slices pay one comparison.
 */
#pragma once

#include "listen_queues.h"
#include "rt_limits.h"

#define SHORTEST_STEAL_NS 100000

static __always_inline void note_detour(struct stage *stage, __u64 time, int tid, enum record_detour kind,
					__u64 ns)
{
	if (ns && !is_hidden(tid))
		stage_push_note(stage, time,
				BITS_PUT(BITS_KIND, RECORD_NOTE_DETOUR) | BITS_PUT(BITS_TID, tid) |
					BITS_PUT(BITS_DETOUR_KIND, kind) |
					BITS_PUT_CLAMPED(BITS_DETOUR_NS, ns));
}

/* Some kernels do not keep the total in the run queue, but KVM's own per-CPU variable has it too. */
static __always_inline __u64 total_steal(struct rq *queue)
{
	if (bpf_core_field_exists(queue->prev_steal_time_rq))
		return BPF_CORE_READ(queue, prev_steal_time_rq);
	return settings.steal_from_rq ? read_u64((__u64)queue + (__u64)settings.steal_from_rq) : 0;
}

__noinline int note_steal(__u64 time, int tid, __u32 ends_slice)
{
	struct stage *stage = this_stage();

	if (!stage)
		return 0;

	/* Adding one keeps 0 for a CPU that has not been read yet. */
	__u64 total = total_steal(this_run_queue(stage)) + 1, ns = stage->steal ? total - stage->steal : 0;

	if (ns > time - stage->slice_start)
		ns = time - stage->slice_start;
	if (ns >= SHORTEST_STEAL_NS)
		note_detour(stage, time, tid, RECORD_DETOUR_STEAL, ns);
	if (ns >= SHORTEST_STEAL_NS || ends_slice || !stage->steal)
		stage->steal = total;
	return 0;
}

/* A thread can sleep or be preempted in reclaim, so only the part in this slice is added. */
static __always_inline void add_up_detour(struct stage *stage, __u64 time, int tid)
{
	struct detour_mark *mark = detour_slot(tid);

	if (!tid || mark->tid != (__u32)tid)
		return;

	__u64 ns = time - (mark->since > stage->slice_start ? mark->since : stage->slice_start);

	if (mark->kind == RECORD_DETOUR_RECLAIM)
		stage->reclaim_ns += ns;
	else
		stage->compaction_ns += ns;
	mark->since = time;
}

/* Only the handler that set `busy` may call this. */
__noinline int note_detours(__u64 time, __u32 ends_slice)
{
	struct stage *stage = this_stage();
	int tid = (int)current_tid();

	if (!stage)
		return 0;
	/* The run queue learns of steal only after a timer has begun, so the next switch must look again. */
	if (ends_slice)
		stage->next_detour_check = time + SHORTEST_STEAL_NS;
	note_steal(time, tid, ends_slice);
	add_up_detour(stage, time, tid);
	note_detour(stage, time, tid, RECORD_DETOUR_RECLAIM, stage->reclaim_ns);
	note_detour(stage, time, tid, RECORD_DETOUR_COMPACTION, stage->compaction_ns);
	stage->reclaim_ns = stage->compaction_ns = 0;
	if (shared.packet_handlers_rest)
		finish_connecting(stage);
	if (stage->limited_queue && !holds_tasks_back(stage->limited_queue))
		end_rt_limit(stage, time);
	return 0;
}

static __always_inline void detours_on_switch(struct stage *stage, __u64 time)
{
	if (time >= stage->next_detour_check)
		note_detours(time, true);
	stage->slice_start = time;
}

/* A long slice's detours are noted as it goes on, since it may not end before the trace does. Interrupts must
 * be off. */
static __always_inline void detours_on_timer(struct stage *stage)
{
	if (stage->burst_start < stage->next_detour_check || stage->busy)
		return;
	note_detours(stage_enter(stage), false);
	stage_leave(stage);
}

/* `busy` keeps a timer from adding the same time up again. A `kind` of 0 ends the thread's detour. */
static __noinline int change_detour(__u32 kind)
{
	struct stage *stage = this_stage();
	int tid = (int)current_tid();
	struct detour_mark *mark = detour_slot(tid);

	if (!stage)
		return 0;
	preempt_disable();

	__u64 time = stage_enter(stage);

	add_up_detour(stage, time, tid);
	if (kind)
		*mark = (struct detour_mark){ (__u32)tid, kind, time };
	else if (mark->tid == (__u32)tid)
		mark->tid = 0;
	stage->next_detour_check = 0;
	stage_leave(stage);
	preempt_enable();
	return 0;
}

/* Each end is attached before its beginning, so that no mark is left behind. */
SEC("tp_btf/mm_vmscan_direct_reclaim_end")
int detail_reclaim_end(void *ctx)
{
	return change_detour(0);
}

SEC("tp_btf/mm_vmscan_direct_reclaim_begin")
int detail_reclaim_begin(void *ctx)
{
	return change_detour(RECORD_DETOUR_RECLAIM);
}

SEC("tp_btf/mm_vmscan_memcg_reclaim_end")
int detail_memcg_end(void *ctx)
{
	return change_detour(0);
}

SEC("tp_btf/mm_vmscan_memcg_reclaim_begin")
int detail_memcg_begin(void *ctx)
{
	return change_detour(RECORD_DETOUR_RECLAIM);
}

SEC("tp_btf/mm_compaction_end")
int detail_compaction_end(void *ctx)
{
	return change_detour(0);
}

/* Compaction is kcompactd's own work. */
SEC("tp_btf/mm_compaction_begin")
int detail_compaction_begin(void *ctx)
{
	struct task_struct *current = (struct task_struct *)bpf_get_current_task();

	return BPF_CORE_READ(current, flags) & PF_KTHREAD ? 0 : change_detour(RECORD_DETOUR_COMPACTION);
}
