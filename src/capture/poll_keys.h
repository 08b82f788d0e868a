/* The counters of /proc/meminfo and /proc/vmstat that Perfetto has keys for. */
#pragma once

#include <stddef.h>

enum {
	MOST_COUNTER_KEYS = 192
};

/* Key n is the name at n - 1. Each list ends with NULL. */
extern const char *const meminfo_keys[], *const vmstat_keys[];

/* Returns 0 for an unknown name. Ignores case and punctuation, so MEM_FREE is MemFree. */
size_t counter_key(const char *const *keys, const char *name, size_t length);
