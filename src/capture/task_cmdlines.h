/*
 * Reads the command lines of running processes. A read waits for that process's mmap lock, which a stalled
 * one can hold for ever, so threads do it that nobody has to wait for.
 */
#pragma once

#include "capture/task_decoder.h"

/* A zeroed struct is idle. */
struct cmdlines {
	struct cmdline_batch *next;    /* Is being listed. */
	struct cmdline_batch *reading; /* Or NULL. */
	uint64_t deadline;
	uint64_t last_progress;
	size_t taken;
};

/* Forgets the processes that are listed and not yet being read. */
void cmdlines_clear(struct cmdlines *cmdlines);

/* Lists the task, if it is a process's main thread. False when out of memory. */
bool cmdlines_add(struct cmdlines *cmdlines, const struct task_record *record);

/*
 * Gets the listed ones read, and hands the decoder those that have been. Returns whether more
 * are likely to come at once.
 */
bool cmdlines_collect(struct cmdlines *cmdlines, struct task_decoder *decoder, uint64_t clock_offset);

/* Counts those that are still unread as left out. */
void cmdlines_close(struct cmdlines *cmdlines, struct ledger *ledger);
