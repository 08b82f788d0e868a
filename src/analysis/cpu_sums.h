/* Says where a CPU's time went. Blocks of slices are summed once, so a long wait costs a few lookups. */
#pragma once

#include "analysis/engine.h"

/* Adds shares of accounts that have no kind. Idle time goes under CAUSE_WAKE_FROM_IDLE. */
void cpu_sums_add(struct waits *waits, uint16_t cpu, uint64_t from, uint64_t to);

/* Likewise, as a thread that was queued there sees it: idle time that cannot be its waking is unknown. */
void cpu_sums_add_queued(struct waits *waits, const struct kept_span *span, uint64_t from, uint64_t to);

/*
 * Like cpu_sums_add_queued(), for a wait that `account` is billed for. If it was behind many ordinary
 * threads, that time gets one share that names nobody, and the account gets those culprits later.
 */
void cpu_sums_add_deferring(struct waits *waits, const struct kept_span *span, uint64_t from, uint64_t to,
			    uint32_t account);

/* Adds each thread that held the CPU to the stall's occupants, which stay unsorted. */
void cpu_sums_list(struct waits *waits, uint16_t cpu, uint64_t from, uint64_t to, struct stall *stall);

/* Puts the largest of the stall's occupants first, with one entry for each thread. */
void cpu_sums_sort_list(struct stall *stall);
