/* Removes the daemon's old files. */
#pragma once

#include <stdint.h>

#include "base/string_list.h"

/* Zero is no limit. */
struct retention {
	uint64_t count; /* The most files of each series. */
	uint64_t bytes; /* The most bytes in all. */
	uint64_t age;
};

/* The newest file of each series stays. Adds a line to `removed` for each file that goes: its name, and why.
 */
void prune(int directory, struct retention keep, struct string_list *removed);
