/* Gives a sleep its cause and its object, and judges whether it is idleness. docs/causes.md has the rules. */
#pragma once

#include "analysis/engine.h"

struct account_key sleep_causes_classify(struct waits *waits, const struct wait_thread *thread,
					 const struct sleep *sleep);

/* Whether the time of a sleep with that cause goes to whatever its waker did. */
bool sleep_causes_follow_waker(enum cause cause);

/* Whether the facts are those of an event loop's poll call. */
bool sleep_causes_is_loop_poll(const struct waits *waits, const struct sleep_facts *facts);

/* Whether time that finally went to this account was work, or a wait that is not idle. */
static inline bool account_is_busy(const struct account_key *key)
{
	return key->verdict == VERDICT_NEVER_IDLE && key->cause != CAUSE_UNKNOWN;
}
