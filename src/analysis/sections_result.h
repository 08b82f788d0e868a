/* The result of `report sections`: the sums of each name, ranked. */
#pragma once

#include "analysis/report.h"
#include "profile/sections.h"

enum section_stat {
	SECTION_TOTAL,
	SECTION_SELF,
	SECTION_CALLS,
	SECTION_P50,
	SECTION_P99,
	SECTION_MAX,
	SECTION_STAT_COUNT
};

struct sections_result {
	struct sections sections;
	size_t shown; /* The first so many sums are shown. */
};

/* Takes an enum section_stat. */
uint64_t section_stat(const struct section_sums *sums, size_t stat);

/* Returns the part of the total time in which the thread's state is not known. */
uint64_t section_unknown_ns(const struct section_sums *sums);

extern const char *const sections_sort_keys[SECTION_STAT_COUNT];
extern const struct analysis sections_analysis;
