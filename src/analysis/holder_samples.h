/* What the holders of a lock ran while others waited for it. That can be a small part of all that they ran.
 */
#pragma once

#include "analysis/engine.h"

/* Links a sample that the stack log has just taken to the earlier ones of its kind of thread. */
void holder_samples_note(struct waits *waits, struct thread_kind *kind);

/* Takes a wait for a lock, whose culprits are in waits->shares. */
void holder_samples_bill(struct waits *waits, const struct account_key *key, uint64_t start, uint64_t end);

/* Returns the holder's sums by stack for waits like that one, or NULL if it has none. */
const struct map *holder_samples_of(const struct thread_kind *holder, const struct account_key *key);
