/*
 * Who is behind a received packet. Loopback and veth queue a packet on the sender's CPU, where a softirq
 * mostly handles it at once. Each packet is followed, since that softirq can handle others too.
 */
#pragma once

#include "contexts.h"
#include "kernel_locks.h"

static __always_inline __u64 *sent_slot(struct stage *stage, __u64 packet)
{
	return &stage->sent_packets[(packet * GOLDEN_RATIO >> 32) % SENT_PACKET_SLOTS];
}

static __always_inline __u64 sent_mark(__u64 packet)
{
	return packet ^ (__u64)current_tid() << 40;
}

/* A packet that RPS steers may be handled elsewhere, and its mark would then outlive it. */
static __always_inline bool may_be_steered(struct sk_buff *packet)
{
	return bpf_core_field_exists(packet->dev->_rx->rps_map) && packet->dev->_rx->rps_map;
}

/* The replies and the forwarding that a thread's packet sets off count as that thread's too. */
static __always_inline bool is_sent_by_current(const struct stage *stage)
{
	if (stage->burst_open)
		return stage->network_context & CONTEXT_BY_SENDER;
	return !is_kernel_thread();
}

SEC("tp_btf/netif_rx")
int BPF_PROG(detail_net_packet_sent, struct sk_buff *packet)
{
	struct stage *stage = this_stage();

	if (!stage)
		return 0;

	__u64 address = as_number(stage, packet);

	*sent_slot(stage, address) =
		is_sent_by_current(stage) && !may_be_steered(packet) ? sent_mark(address) : 0;
	return 0;
}

SEC("tp_btf/netif_receive_skb")
int BPF_PROG(detail_net_packet_received, struct sk_buff *packet)
{
	struct stage *stage = this_stage();

	if (!stage)
		return 0;

	__u64 address = as_number(stage, packet), *slot = sent_slot(stage, address);
	/* A bridge receives a packet a second time. */
	bool is_by_sender = *slot == sent_mark(address) ||
			    (address == stage->received_packet && stage->network_context & CONTEXT_BY_SENDER);

	if (stage->overflow_counter)
		end_overflow_watch();
	if (is_by_sender) {
		*slot = 0;
		if (stage->connecting)
			begin_overflow_watch(
				(__u64)BPF_CORE_READ((struct sk_buff *)address, dev, nd_net.net));
	} else {
		stage->traffic.foreign_packets++;
	}
	stage->received_packet = address;
	stage->network_context = CONTEXT_NETWORK | (is_by_sender ? CONTEXT_BY_SENDER : 0);
	return 0;
}

static __always_inline void network_on_softirq_exit(struct stage *stage)
{
	stage->network_context = 0;
	finish_connecting(stage);
}

SEC("tp_btf/inet_sock_set_state")
int BPF_PROG(detail_net_state, struct sock *sock, int from, int to)
{
	struct stage *stage = this_stage();

	if (!stage || !settings.listen_overflows_index)
		return 0;
	if (to == TCP_SYN_SENT) {
		finish_connecting(stage);
		stage->connecting = as_number(stage, sock);
		stage->connecting_tid = current_tid();
		/* No handler will see the SYN arrive, so the watch lasts until the next look for detours. */
		if (shared.packet_handlers_rest) {
			struct sock *connecting = (void *)stage->connecting;

			begin_overflow_watch((__u64)BPF_CORE_READ(connecting, __sk_common.skc_net.net));
			stage->next_detour_check = 0;
		}
	} else if (stage->connecting == as_number(stage, sock)) {
		stage->connecting = 0;
	}
	return 0;
}

/* The segment has just been queued. Whichever thread happens to run is not its sender. */
SEC("tp_btf/tcp_retransmit_skb")
int detail_retransmitted(__u64 *arguments)
{
	struct stage *stage = this_stage();

	if (stage)
		__builtin_memset(stage->sent_packets, 0, sizeof(stage->sent_packets));
	claim_trouble((struct sock *)first_argument(arguments))->retransmitted_at = bpf_ktime_get_boot_ns();
	return 0;
}
