/* How many waits for a CPU had each length, over time. A wait counts, whole, where it ends. */
#pragma once

#include "analysis/engine.h"

enum {
	HEAT_COLUMNS = 256,
	HEAT_ROWS = 32
};

struct heat_column {
	/* Row 0 has the waits below 1 us. Row n has those from 2^(n-1) us to twice that. */
	uint64_t counts[HEAT_ROWS];
	struct worst_wait worst;
};

struct heat_map {
	struct waits *waits;
	uint64_t column_ns; /* Columns widen as the trace goes on. */
	struct heat_column columns[HEAT_COLUMNS];
};

/* Makes a zeroed struct count the threads in the analysis's scope. */
void heat_map_begin(struct heat_map *map, struct waits *waits);

/* Widens the columns until they cover a window of that length. */
void heat_map_cover(struct heat_map *map, uint64_t duration);
