/* What a CPU is in the middle of: a task, an interrupt, a timer, or the handling of a packet. */
#pragma once

#include "detours.h"

#define NAPI_IS_SCHEDULED 1

#ifndef bpf_rdonly_cast
extern void *bpf_rdonly_cast(const void *address, __u32 type) __ksym __weak;
#endif

/* Reads any kernel address with a plain load. Any struct that is one 32-bit word would do for the cast. */
static __always_inline __u32 read_word(const void *address)
{
	struct refcount_struct *word = bpf_rdonly_cast(address, settings.word_type);

	return (__u32)word->refs.counter;
}

static __always_inline __u32 read_u32(__u64 address, bool can_cast)
{
	__u32 value;

	if (can_cast)
		return read_word((void *)address);
	bpf_probe_read_kernel(&value, sizeof(value), (void *)address);
	return value;
}

/*
 * x86 keeps the preempt count in a per-CPU variable, which BPF can reach only by way of this CPU's run queue.
 */
static __always_inline bool read_preempt_count(struct stage *stage, bool can_cast, __u32 *count)
{
	struct task_struct *current = NULL;

	if (bpf_core_field_exists(current->thread_info.preempt_count)) {
		current = (struct task_struct *)bpf_get_current_task();
		*count = (__u32)BPF_CORE_READ(current, thread_info.preempt_count);
		return true;
	}
	if (!settings.preempt_count_from_rq || !bpf_core_field_exists(current->se.cfs_rq))
		return false;
	if (!stage->preempt_count_address) {
		current = (struct task_struct *)bpf_get_current_task();
		stage->preempt_count_address =
			(__u64)BPF_CORE_READ(current, se.cfs_rq, rq) + (__u64)settings.preempt_count_from_rq;
	}

	void *address = (void *)stage->preempt_count_address;

	if (!can_cast)
		return !bpf_probe_read_kernel(count, sizeof(*count), address);
	*count = read_word(address);
	return true;
}

/* A real-time kernel can preempt a softirq, and so keeps that count in the task. */
static __always_inline bool serves_softirq(__u32 preempt_count)
{
	struct task_struct *current = NULL;

	if (!bpf_core_field_exists(current->softirq_disable_cnt))
		return preempt_count & SOFTIRQ_OFFSET;
	current = (struct task_struct *)bpf_get_current_task();
	return BPF_CORE_READ(current, softirq_disable_cnt) & SOFTIRQ_OFFSET;
}

/* Gives the address of a member of this CPU's queues of packets. */
#define SOFTNET(stage, member)                                                                               \
	((stage)->run_queue + (__u64)settings.softnet_from_rq +                                              \
	 bpf_core_field_offset(struct softnet_data, member))

/* An empty list, and an entry that is on none, point to themselves. The low half of the pointer shows that.
 */
static __always_inline bool is_unlinked(__u64 list, bool can_cast)
{
	return read_u32(list, can_cast) == (__u32)list;
}

static __always_inline __u32 steered_packets(const struct stage *stage, bool can_cast)
{
	struct softnet_data *queues = NULL;

	return bpf_core_field_exists(queues->received_rps) ? read_u32(SOFTNET(stage, received_rps), can_cast)
							   : 0;
}

static __always_inline bool is_kernel_thread(void)
{
	if (bpf_core_enum_value_exists(enum bpf_func_id, BPF_FUNC_get_current_task_btf))
		return bpf_get_current_task_btf()->flags & PF_KTHREAD;
	return BPF_CORE_READ((struct task_struct *)bpf_get_current_task(), flags) & PF_KTHREAD;
}

/*
 * Stands in for the handlers of packets while they rest. Loopback and veth put packets in the CPU's backlog,
 * which is off the list of devices just while it is being polled. They are the running thread's own, unless
 * an interrupt, a timer or RPS has brought some lately.
 */
static __always_inline __u32 infer_network_context(struct stage *stage, bool can_cast)
{
	struct softnet_data *queues = NULL;

	if (!(read_u32(SOFTNET(stage, backlog.state), can_cast) & NAPI_IS_SCHEDULED) ||
	    !is_unlinked(SOFTNET(stage, backlog.poll_list), can_cast))
		return bpf_core_field_exists(queues->in_net_rx_action) &&
				       (__u8)read_u32(SOFTNET(stage, in_net_rx_action), false)
			       ? CONTEXT_NETWORK
			       : 0;
	if (stage->doubts_sender && bpf_ktime_get_boot_ns() < stage->doubt_end)
		return CONTEXT_NETWORK;
	stage->doubts_sender = 0;
	if (is_kernel_thread() || steered_packets(stage, can_cast) != stage->steered_packets)
		return CONTEXT_NETWORK;
	return CONTEXT_NETWORK | CONTEXT_BY_SENDER;
}

static __always_inline __u32 wake_context(struct stage *stage, bool can_cast)
{
	__u32 count;

	if (!read_preempt_count(stage, can_cast, &count))
		return CONTEXT_UNKNOWN;
	if (count & settings.hardirq_mask)
		return CONTEXT_HARD_IRQ | (stage->in_timer[LEVEL_HARD] ? CONTEXT_TIMER : 0);
	if (!serves_softirq(count))
		return 0;
	if (stage->in_timer[LEVEL_SOFT] | stage->in_timer[LEVEL_HARD])
		return CONTEXT_SOFT_IRQ | CONTEXT_TIMER;
	if (settings.softnet_from_rq && shared.packet_handlers_rest)
		return CONTEXT_SOFT_IRQ | infer_network_context(stage, can_cast);
	return CONTEXT_SOFT_IRQ | (stage->in_softirq ? stage->network_context : 0);
}
