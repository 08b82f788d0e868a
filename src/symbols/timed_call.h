/* Calls that may hang are left to a thread, which is abandoned if they do. */
#pragma once

#include "base/ledger.h"

/* A place is what a call can hang on. While one call hangs, no other is sent to the same place. */
#define PLACE_PROCESS(pid) (UINT64_C(1) << 62 | (uint32_t)(pid))
#define PLACE_DEVICE(device) (UINT64_C(2) << 62 | (device))
#define PLACE_FILE(key) (UINT64_C(3) << 62 | (key))

enum {
	MOST_STUCK_CALLS = 256
};

/* Set the first group, and zero the rest. */
struct timed_call {
	void (*run)(struct timed_call *call);
	void (*discard)(struct timed_call *call); /* Frees the call, on any thread. */
	uint64_t places[2];			  /* The places that the call will go to; 0 for none. */

	_Atomic uint64_t at; /* The call's present place. It starts as the first, and `run` keeps it true. */
	_Atomic int state;
	struct timed_call *next;
};

/* A zeroed struct is empty. Only `deadline` is for other threads. */
struct timed_calls {
	struct ledger *ledger;
	_Atomic uint64_t deadline; /* On CLOCK_MONOTONIC, or 0. Nothing is waited for beyond it. */
	struct timed_call *abandoned;
};

/* Returns whether the call ran in time. If not, the ledger counts it, and it is no longer the caller's. */
bool timed_calls_run(struct timed_calls *calls, struct timed_call *call, uint64_t timeout_ns);

/*
 * These are the steps of that, for a call that has a thread already. The first returns the call's deadline,
 * or 0 if it must not start. The thread ends with the last.
 */
uint64_t timed_calls_admit(const struct timed_calls *calls, const struct timed_call *call,
			   uint64_t timeout_ns);
void timed_calls_abandon(struct timed_calls *calls, struct timed_call *call);
void timed_call_end(struct timed_call *call);

/* Returns an abandoned call that has ended after all, for the caller to discard, or NULL. */
struct timed_call *timed_calls_take_late(struct timed_calls *calls);

/* Calls that still hang will discard themselves. */
void timed_calls_release(struct timed_calls *calls);
