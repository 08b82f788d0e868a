/* Keeps the stamps of long sleeps from wrapping, which would make those sleeps look short. */
#pragma once

#include "base/clock.h"
#include "capture/programs.h"

/* The period is longer than any --min-block, and a small part of the 18 minutes after which a stamp wraps. */
#define OFFCPU_AGING_PERIOD (120 * NS_PER_S)

/* Makes each stamp that is older than the period just that old. Handlers may write the words meanwhile. */
void offcpu_stamps_age_words(_Atomic uint32_t *words, size_t count, uint64_t now);

/* Ages the stamp of every tid. Call it once in each period. Returns false if it must be tried again. */
bool offcpu_stamps_age(const struct programs *programs, uint64_t now);
