/*
 * Reads counters from /proc, and encodes them as Perfetto's messages. Each function returns false if it finds
 * none.
 */
#pragma once

#include <stdbool.h>

#include <schedscope/message.h>

/* These add fields to a SysStats. `wanted` is indexed by key. */
bool poll_cpu_times(struct schedscope_message *stats, const bool *wanted);
bool poll_meminfo(struct schedscope_message *stats, const bool *wanted);
bool poll_vmstat(struct schedscope_message *stats, const bool *wanted);
bool poll_pressure(struct schedscope_message *stats, const bool *wanted);

/* Adds to a ProcessStats. `pid` is the trace's id for the process, and `local_pid` that of /proc. */
bool poll_process_memory(struct schedscope_message *stats, int32_t pid, int32_t local_pid);
