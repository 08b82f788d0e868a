/* Tells a JVM's garbage collections and other safepoints from its threads' own waits. */
#pragma once

#include "analysis/engine.h"

/* Takes every stack. One that lies in a collection shows what the other threads of its process wait for. */
void jvm_pauses_note_stack(struct waits *waits, const struct stack *stack, const struct profile_stack *entry);

/* All threads wait for a pause on one futex, which does not make them a pool. */
bool jvm_pauses_may_be_one(struct waits *waits, const struct sleep *sleep);

/* Makes the key that of a pause, if the sleep was one. */
void jvm_pauses_classify(struct waits *waits, const struct wait_thread *thread, const struct sleep *sleep,
			 struct account_key *key);
