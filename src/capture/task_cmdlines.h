/*
 * Reads the command lines of running processes. A read waits for that process's mmap lock, which a stalled
 * process can hold for ever. So the reads run on threads that nobody waits for.
 */
#pragma once

#include "capture/task_decoder.h"

/* A zeroed struct is idle. */
struct cmdlines {
	struct cmdline_batch *next;    /* Processes are being added to this batch. */
	struct cmdline_batch *reading; /* The threads are reading this batch. It can be NULL. */
	uint64_t deadline;
	uint64_t last_progress;
	size_t taken;
};

/* Forgets the processes that are listed and not yet being read. */
void cmdlines_clear(struct cmdlines *cmdlines);

/* Lists the task, if it is a process's main thread. Returns false when out of memory. */
bool cmdlines_add(struct cmdlines *cmdlines, const struct task_record *record);

/*
 * Starts reading the listed processes, and hands the decoder the command lines that have been read. Returns
 * whether more are likely to come at once.
 */
bool cmdlines_collect(struct cmdlines *cmdlines, struct task_decoder *decoder, uint64_t clock_offset);

/* Counts the command lines that are still unread as left out. */
void cmdlines_close(struct cmdlines *cmdlines, struct ledger *ledger);
