/* The socket that a thread sleeps on: which end it is, where the server is, and what went wrong. */
#pragma once

#include "objects.h"

#define AF_UNIX 1
#define AF_INET 2
#define AF_INET6 10
#define SOCK_STREAM 1
#define SOCK_DGRAM 2
#define PROTOCOL_TCP 6
#define TCP_SYN_SENT 2
#define TCP_LISTEN 10
#define SOCK_BOUND_BY_USER 0xc /* SOCK_BINDADDR_LOCK and SOCK_BINDPORT_LOCK. */
#define UNIX_NAME_WORDS 14

/* Both ends of a local connection have the same key, so that each learns of the other's trouble. */
static __always_inline __u64 connection_key(struct sock *sock)
{
	__u64 ours = BPF_CORE_READ((struct inet_sock *)sock, inet_sport);
	__u64 theirs = BPF_CORE_READ(sock, __sk_common.skc_dport);
	__u64 hosts =
		BPF_CORE_READ(sock, __sk_common.skc_daddr) ^ BPF_CORE_READ(sock, __sk_common.skc_rcv_saddr);

	return object_key(mix(hosts, (ours + theirs) << 32 | ours * theirs));
}

static __always_inline struct tcp_trouble *trouble_slot(__u64 connection)
{
	return &shared.sleeps.tcp_troubles[connection % TROUBLE_SLOTS];
}

/*
 * An accepted socket inherits its listener's backlog. If that is 0, the counts of bytes tell: only the end
 * that connected counts its SYN as acknowledged.
 */
static __always_inline bool is_accepted(struct sock *sock, __u32 state)
{
	struct tcp_sock *tcp = (void *)sock;

	if (state == TCP_LISTEN || BPF_CORE_READ(sock, sk_max_ack_backlog))
		return true;
	if (state == TCP_SYN_SENT || BPF_CORE_READ(sock, sk_protocol) != PROTOCOL_TCP ||
	    !BPF_CORE_READ(tcp, segs_in) || !BPF_CORE_READ(tcp, rcv_nxt))
		return false;

	__u32 in_flight = BPF_CORE_READ(tcp, snd_nxt) - BPF_CORE_READ(tcp, snd_una);

	return BPF_CORE_READ(tcp, bytes_acked) + in_flight ==
	       BPF_CORE_READ(tcp, bytes_sent) - BPF_CORE_READ(tcp, bytes_retrans);
}

/* Returns CLUE_SERVING, CLUE_CONNECTED or 0. */
__noinline int inet_role(__u64 sock_address)
{
	struct sock *sock = (void *)sock_address;
	__u32 type = BPF_CORE_READ(sock, sk_type);
	bool has_peer = BPF_CORE_READ(sock, __sk_common.skc_dport);

	if (type == SOCK_STREAM && is_accepted(sock, BPF_CORE_READ(sock, __sk_common.skc_state)))
		return CLUE_SERVING;
	if (has_peer)
		return CLUE_CONNECTED;
	if (type == SOCK_DGRAM && BPF_CORE_READ_BITFIELD_PROBED(sock, sk_userlocks) & SOCK_BOUND_BY_USER)
		return CLUE_SERVING;
	return 0;
}

__noinline __u64 describe_inet(__u32 user, __u64 sock_address, __u32 role)
{
	struct scratch *scratch = scratch_of(user);
	struct sock *sock = (void *)sock_address;

	if (!scratch)
		return 0;

	struct inet_name *name = &scratch->object.inet;
	bool is_ours = role == CLUE_SERVING;

	if (BPF_CORE_READ(sock, __sk_common.skc_family) == AF_INET)
		*name = (struct inet_name){ { 0, 0, __builtin_bswap32(0xffff),
					      is_ours ? BPF_CORE_READ(sock, __sk_common.skc_rcv_saddr)
						      : BPF_CORE_READ(sock, __sk_common.skc_daddr) },
					    0 };
	else if (!bpf_core_field_exists(sock->__sk_common.skc_v6_daddr))
		return 0;
	else
		bpf_probe_read_kernel(
			name->address, sizeof(name->address),
			(void *)(sock_address +
				 (is_ours ? bpf_core_field_offset(sock->__sk_common.skc_v6_rcv_saddr)
					  : bpf_core_field_offset(sock->__sk_common.skc_v6_daddr))));
	name->port = is_ours ? BPF_CORE_READ((struct inet_sock *)sock, inet_sport)
			     : BPF_CORE_READ(sock, __sk_common.skc_dport);
	scratch->object.size = sizeof(*name);

	__u64 hash = mix(mix(mix(2, name->port), scratch->object.words[0]), scratch->object.words[1]);

	return send_object(user, object_key(hash), OBJECT_INET);
}

__noinline int examine_tcp(__u32 user, __u64 sock_address)
{
	struct scratch *scratch = scratch_of(user);
	struct sock *sock = (void *)sock_address;
	__u64 connection = connection_key(sock);
	const struct tcp_trouble *trouble = trouble_slot(connection);
	bool has_sent = BPF_CORE_READ((struct tcp_sock *)sock, bytes_sent);

	if (!scratch)
		return 0;
	/* A wait for the handshake looks like a wait for room. */
	if (!has_sent)
		scratch->sleep.clues &= ~CLUE_WRITING;
	if (trouble->connection != connection)
		return 0;
	if (trouble->retransmitted_at > scratch->slept_at)
		scratch->sleep.clues |= CLUE_RETRANSMITTED;
	if (trouble->met_full_queue && !has_sent && scratch->sleep.clues & CLUE_CONNECTED &&
	    (scratch->sleep.clues & CLUE_RETRANSMITTED ||
	     BPF_CORE_READ(sock, __sk_common.skc_state) == TCP_SYN_SENT))
		scratch->sleep.clues |= CLUE_QUEUE_FULL;
	return 0;
}

__noinline __u64 describe_unix(__u32 user, __u64 name_address)
{
	struct scratch *scratch = scratch_of(user);
	struct unix_address *name = (void *)name_address;
	__u64 size = (__u64)BPF_CORE_READ(name, len) - sizeof(short), hash = 3;

	barrier_var(size);
	if (!scratch || size > UNIX_NAME_WORDS * sizeof(__u64))
		return 0;
	__builtin_memset(scratch->object.words, 0, UNIX_NAME_WORDS * sizeof(__u64));
	bpf_probe_read_kernel(scratch->object.text, (__u32)size,
			      (void *)(name_address + bpf_core_field_offset(name->name) + sizeof(short)));
	for (int i = 0; i < UNIX_NAME_WORDS; i++)
		hash = mix(hash, scratch->object.words[i]);
	scratch->object.size = size;
	return send_object(user, object_key(hash), OBJECT_UNIX);
}

/* An accepted socket shares its listener's name, whereas a name that a client has bound is its alone. */
static __always_inline void examine_unix(struct scratch *scratch, __u32 user, struct unix_sock *sock)
{
	struct unix_address *ours = BPF_CORE_READ(sock, addr), *theirs = BPF_CORE_READ(sock, peer, addr);
	bool is_client = theirs && BPF_CORE_READ(ours, refcnt.refs.counter) <= 1;

	/* Such a connect() sleeps only for room in the listener's queue, and has no peer until then. */
	if (scratch->sleep.call == CALL_CONNECT) {
		scratch->sleep.clues |= CLUE_CONNECTED | CLUE_QUEUE_FULL;
	} else if (ours || theirs) {
		scratch->sleep.clues |= is_client ? CLUE_CONNECTED : CLUE_SERVING;
		if (scratch->sleep.clues & CLUE_CHOSEN)
			scratch->sleep.object = describe_unix(user, (__u64)(is_client ? theirs : ours));
	}
}

__noinline int examine_socket(__u32 user, __u64 socket_address)
{
	struct scratch *scratch = scratch_of(user);
	struct sock *sock = BPF_CORE_READ((struct socket *)socket_address, sk);
	__u32 family = BPF_CORE_READ(sock, __sk_common.skc_family);

	if (!scratch)
		return 0;
	if (family == AF_UNIX && bpf_core_type_exists(struct unix_sock))
		examine_unix(scratch, user, (void *)sock);
	if (family != AF_INET && family != AF_INET6)
		return 0;

	__u32 role = (__u32)inet_role((__u64)sock);

	scratch->sleep.clues |= role;
	if (role && scratch->sleep.clues & CLUE_CHOSEN)
		scratch->sleep.object = describe_inet(user, (__u64)sock, role);
	if (BPF_CORE_READ(sock, sk_type) == SOCK_STREAM && BPF_CORE_READ(sock, sk_protocol) == PROTOCOL_TCP)
		examine_tcp(user, (__u64)sock);
	return 0;
}
