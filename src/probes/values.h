/* Turns what a handler read into the values of a section. */
#pragma once

#include "probes/probe.h"

/* A zeroed struct is empty. */
struct probe_values {
	struct app_builder_value items[PROBE_VALUES + 2];
	size_t count;
	char digits[PROBE_VALUES][24];
};

/* Adds the arguments for a site that begins something, and the return value for one that ends it. */
void probe_values_add(struct probe_values *values, const struct probe_point *point,
		      const struct probe_hit *hit);

void probe_values_add_number(struct probe_values *values, const char *name, uint64_t number);

static inline bool probe_site_begins(const struct probe_site *site)
{
	return site->kind == SITE_ENTRY || site->kind == SITE_BEGIN || site->kind == SITE_MARKER;
}
