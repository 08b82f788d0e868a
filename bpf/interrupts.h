/*
 * Interrupts, as far as they explain waits. Handlers that follow each other closely form a burst, and
 * only long bursts are recorded, with the time between their handlers. Timer handlers also mark the wakeups
 * that they make.
 */
#pragma once

#include "network.h"
#include "tasks.h"
#include "traffic.h"

#define BURST_PAUSE_NS 20000
#define BURST_REPORT_NS 100000

/* A hard interrupt inside a softirq is not timed, since the softirq's time includes it. */
static __always_inline void interrupt_enter(struct stage *stage, __u32 level, bool is_timer)
{
	stage->completed_disk = 0;
	stage->in_timer[level] = is_timer;
	/* The handler that ends a softirq can have been detached in the middle of one. */
	if (level == LEVEL_HARD && shared.packet_handlers_rest)
		stage->in_softirq = 0;
	if (level == LEVEL_HARD && stage->in_softirq)
		return;

	__u64 now = bpf_ktime_get_boot_ns();

	if (now - stage->burst_end > BURST_PAUSE_NS) {
		stage->burst_start = now;
		stage->burst_pauses = 0;
	} else if (!stage->burst_open) {
		stage->burst_pauses += now - stage->burst_end;
	}
	stage->in_softirq = level == LEVEL_SOFT;
	stage->burst_open = 1;
}

static __always_inline int interrupt_exit(__u32 level, enum record_source source, __u32 number)
{
	struct stage *stage = this_stage();

	if (!stage)
		return 0;
	stage->in_timer[level] = 0;
	stage->completed_disk = 0;
	if (level == LEVEL_SOFT)
		network_on_softirq_exit(stage);
	else if (settings.softnet_from_rq)
		note_pending_packets();
	if (!stage->burst_open || (level == LEVEL_HARD && stage->in_softirq))
		return 0;

	__u64 now = bpf_ktime_get_boot_ns(), length = now - stage->burst_start;

	if (length >= BURST_REPORT_NS) {
		__u64 pauses = stage->burst_pauses >> 7;

		stage->burst_start = now;
		stage->burst_pauses = 0;
		send_lone_record(stage, now,
				 BITS_PUT(BITS_KIND, RECORD_INTERRUPT) |
					 BITS_PUT(BITS_INTERRUPT_SOURCE, source) |
					 BITS_PUT(BITS_INTERRUPT_NUMBER, number) |
					 BITS_PUT_CLAMPED(BITS_INTERRUPT_PAUSES, pauses) |
					 BITS_PUT_CLAMPED(BITS_INTERRUPT_NS, length));
	}
	stage->burst_end = now;
	stage->burst_open = stage->in_softirq = 0;
	return 0;
}

/* A thread that makes itself real-time may not switch again for a long time, but the tick still comes. */
static __always_inline void notice_new_priority(struct stage *stage)
{
	if (!bpf_core_enum_value_exists(enum bpf_func_id, BPF_FUNC_get_current_task_btf))
		return;

	struct task_struct *current = bpf_get_current_task_btf();

	if (current->prio != stage->current_prio) {
		describe_if_changed(current, current->pid, task_handler_enter(stage));
		task_handler_leave(stage, true);
	}
}

SEC("tp_btf/irq_handler_entry")
int BPF_PROG(irq_enter)
{
	struct stage *stage = this_stage();

	if (!stage)
		return 0;
	/* The device may add work of its own to the softirq that handles a sender's packet. */
	stage->network_context &= ~CONTEXT_BY_SENDER;
	interrupt_enter(stage, LEVEL_HARD, false);
	return 0;
}

SEC("tp_btf/irq_handler_exit")
int BPF_PROG(irq_exit, int irq)
{
	return interrupt_exit(LEVEL_HARD, SOURCE_DEVICE, (__u32)irq);
}

SEC("tp_btf/hrtimer_expire_entry")
int BPF_PROG(irq_timer_enter, struct hrtimer *timer)
{
	struct stage *stage = this_stage();

	if (!stage)
		return 0;
	notice_new_priority(stage);
	stage->timer = (__u64)timer;
	stage->timer_expiry = timer->node.expires;
	interrupt_enter(stage, LEVEL_HARD, true);

	/* A timer can also run in a softirq, with interrupts on. */
	__u64 now;
	__u32 count = 0;
	bool has_count = settings.softnet_from_rq && read_preempt_count(stage, false, &count);
	bool is_hard = has_count ? count & settings.hardirq_mask : !stage->in_softirq;

	if (is_hard && !stage->in_softirq && !serves_softirq(0))
		detours_on_timer(stage);
	if (has_count && is_hard && (now = bpf_ktime_get_boot_ns()) >= stage->next_traffic_check)
		check_traffic(now, serves_softirq(count));
	return 0;
}

SEC("tp_btf/hrtimer_expire_exit")
int BPF_PROG(irq_timer_exit)
{
	return interrupt_exit(LEVEL_HARD, SOURCE_TIMER, 0);
}

SEC("tp_btf/timer_expire_entry")
int BPF_PROG(irq_wheel_enter)
{
	struct stage *stage = this_stage();

	if (stage)
		stage->in_timer[LEVEL_SOFT] = 1;
	return 0;
}

SEC("tp_btf/timer_expire_exit")
int BPF_PROG(irq_wheel_exit)
{
	struct stage *stage = this_stage();

	if (stage)
		stage->in_timer[LEVEL_SOFT] = 0;
	return settings.softnet_from_rq ? note_pending_packets() : 0;
}

SEC("tp_btf/softirq_entry")
int BPF_PROG(irq_soft_enter)
{
	struct stage *stage = this_stage();

	if (!stage)
		return 0;
	stage->network_context = 0;
	interrupt_enter(stage, LEVEL_SOFT, false);
	return 0;
}

SEC("tp_btf/softirq_exit")
int BPF_PROG(irq_soft_exit, unsigned int vector)
{
	return interrupt_exit(LEVEL_SOFT, SOURCE_SOFTIRQ, vector);
}
