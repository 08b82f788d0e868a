/*
 * What user space needs to decide whether the handlers of packets and softirqs may rest: each call of one
 * costs about as much as our whole handler of a switch. It is gathered in other interrupts, whether they rest
 * or not.
 */
#pragma once

#include "contexts.h"

#define TRAFFIC_CHECK_NS 900000
#define LONG_SLICE_NS 900000
#define PACKETS_PER_BUSY_CHECK 10
#define LONGEST_FOREIGN_SOFTIRQ_NS 200000

/* An interrupt or a timer is ending. If it has left packets to handle, those are not the running thread's. */
__noinline int note_pending_packets(void)
{
	struct stage *stage = this_stage();

	if (!stage || !this_run_queue(stage) ||
	    (is_unlinked(SOFTNET(stage, poll_list), false) && !read_u64(SOFTNET(stage, output_queue))))
		return 0;

	__u64 now = bpf_ktime_get_boot_ns();

	stage->traffic.disturbances += now > stage->doubt_end;
	stage->doubt_end = now + LONGEST_FOREIGN_SOFTIRQ_NS;
	stage->doubts_sender = 1;
	return 0;
}

/*
 * Softirqs must be timed if they keep a thread waiting long, or if they go on without any packet. Either has
 * to hold at two checks in a row. `in_softirq` says what this interrupt has interrupted.
 */
__noinline int check_traffic(__u64 now, __u32 in_softirq)
{
	struct stage *stage = this_stage();
	struct rq *queue = stage ? this_run_queue(stage) : NULL;

	if (!stage || !queue)
		return 0;

	__u32 packets = read_u32(SOFTNET(stage, processed), false),
	      fresh = packets - stage->processed_packets;
	__u32 steered = steered_packets(stage, false);
	bool is_crowded = now - stage->slice_start >= LONG_SLICE_NS && BPF_CORE_READ(queue, nr_running) > 1;
	bool alarms = (is_crowded && stage->was_crowded && fresh >= PACKETS_PER_BUSY_CHECK) ||
		      (in_softirq && stage->was_in_softirq && !fresh);

	if (stage->next_traffic_check) {
		stage->traffic.alarms += alarms;
		stage->traffic.disturbances += steered - stage->steered_packets;
		stage->traffic.received += fresh;
	}
	stage->next_traffic_check = now + TRAFFIC_CHECK_NS;
	stage->processed_packets = packets;
	stage->steered_packets = steered;
	stage->was_crowded = is_crowded;
	stage->was_in_softirq = in_softirq != 0;
	if (alarms && shared.packet_handlers_rest)
		bpf_ringbuf_output(&event_ring, &now, sizeof(now), BPF_RB_FORCE_WAKEUP);
	return 0;
}
