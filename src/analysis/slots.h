/* Sums over equal slots of time. A trace's length is not known in advance, so the slots widen to hold it. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Makes the slots twice as wide, which empties the second half. */
void slots_widen(uint64_t *slots, size_t count);

/* Adds to each slot its part of [from, to). Times count from the first slot's start, and must fit. */
void slots_add(uint64_t *slots, uint64_t slot_ns, uint64_t from, uint64_t to);
