/* Decides where the critical path goes from a sleep. docs/reports.md has the rules. */
#pragma once

#include "analysis/engine.h"

enum path_link {
	LINK_NONE,  /* The sleep is itself on the path. */
	LINK_VISIT, /* The waker explains the sleep, and the path then goes on in the sleeper. */
	LINK_STAY,  /* The path goes on in the waker: the sleeper would have waited however early it had come.
		     */
};

/* `ns` is the sleep's length, with the timeouts before it. */
enum path_link path_link_of(const struct account_key *key, const struct kept_span *sleep, uint64_t ns,
			    const struct task *sleeper, const struct task *waker);
