/* Notes the connections whose SYN met a full listen queue on this machine. */
#pragma once

#include "sleeps.h"

static __always_inline struct tcp_trouble *claim_trouble(struct sock *sock)
{
	__u64 connection = connection_key(sock);
	struct tcp_trouble *trouble = trouble_slot(connection);

	if (trouble->connection != connection)
		*trouble = (struct tcp_trouble){ .connection = connection };
	return trouble;
}

/* No tracepoint reports a full listen queue, so this CPU's count of them is compared around a SYN's handling.
 */
__noinline int end_overflow_watch(void)
{
	struct stage *stage = this_stage();

	if (!stage)
		return 0;
	if (read_u64(stage->overflow_counter) != stage->overflows && stage->connecting)
		claim_trouble((struct sock *)stage->connecting)->met_full_queue = true;
	stage->overflow_counter = 0;
	return 0;
}

/* All per-CPU memory is at one distance from its pointer, which a per-CPU map of ours reveals. */
__noinline int begin_overflow_watch(__u64 net)
{
	struct stage *stage = this_stage();
	struct scratch *ours = scratch_of(0);

	if (!stage || !ours || stage->connecting_tid != current_tid())
		return 0;

	__u64 pointer =
		read_u64(as_number(stage, &scratches) + bpf_core_field_offset(struct bpf_array, pptrs));
	__u64 counters = (__u64)BPF_CORE_READ((struct net *)net, mib.net_statistics);

	stage->overflow_counter = counters + (as_number(stage, ours) - pointer) +
				  settings.listen_overflows_index * sizeof(long);
	stage->overflows = read_u64(stage->overflow_counter);
	return 0;
}

static __always_inline void finish_connecting(struct stage *stage)
{
	if (stage->overflow_counter) {
		end_overflow_watch();
		stage->connecting = 0;
	}
}
