#include "analysis/path_links.h"

#include "base/clock.h"

/* Among peers, a shorter wait may well be for a lock that the kernel cannot tell from a condition. */
#define SHORTEST_WAIT_FOR_WORK (10 * NS_PER_MS)

static enum path_link link_by_kinship(const struct account_key *key, uint64_t ns, const struct task *sleeper,
				      const struct task *waker)
{
	struct identity one = identity_of(sleeper), other = identity_of(waker);
	bool are_siblings = one.parent_pid > 1 && one.parent_pid == other.parent_pid;

	if (one.pid == other.pid || (are_siblings && memcmp(&one.comm, &other.comm, COMM_SIZE) == 0))
		return ns >= SHORTEST_WAIT_FOR_WORK && !(key->flags & ACCOUNT_IN_SECTION) ? LINK_STAY
											  : LINK_VISIT;
	return are_siblings || one.pid == other.parent_pid || other.pid == one.parent_pid ? LINK_STAY
											  : LINK_VISIT;
}

enum path_link path_link_of(const struct account_key *key, const struct kept_span *sleep, uint64_t ns,
			    const struct task *sleeper, const struct task *waker)
{
	/* A thread ends another's timer with a signal, as a process that exits does to its idle threads. */
	bool is_signalled = key->cause == CAUSE_TIMER && !waker->traits.is_kthread;

	if (!(sleep->flags & KEPT_FOLLOWED) && !is_signalled)
		return LINK_NONE;
	if (key->cause == CAUSE_CHILD || key->cause == CAUSE_PIPE)
		return LINK_STAY;
	if (sleep->state == STATE_BLOCKED || waker->traits.is_kthread || key->cause == CAUSE_LOCK ||
	    key->flags & ACCOUNT_RETRIED)
		return LINK_VISIT;
	/* A server starts on a request only once that is sent, so the client's own time before it counts. */
	if (key->cause == CAUSE_SOCKET)
		return key->object && !(key->flags & (SLEEP_CONNECTED | ACCOUNT_IN_SECTION))
			       ? link_by_kinship(key, ns, sleeper, waker)
			       : LINK_VISIT;
	return link_by_kinship(key, ns, sleeper, waker);
}
