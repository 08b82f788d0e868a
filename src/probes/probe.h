/* A probe is one function, pair of USDT sites or marker in one file, with the instructions that stand for it.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/warnings.h"
#include "event/app_event.h"
#include "probes/spec.h"

struct probe_point {
	const struct probe *probe;
	uint64_t address;
	uint64_t offset;    /* In the file. */
	uint64_t semaphore; /* The offset of the counter that switches a USDT site on; 0 for none. */
	struct probe_site site;
};

struct probe {
	struct probe *next;
	const struct probe_spec *spec;
	char name[APP_NAME_LIMIT + 1];
	bool reenters; /* The function jumps back to its entry, as Go's do when their stack has grown. */
	struct probe_point *points;
	size_t count;
	size_t capacity;
};

/* The probes of one spec in one file. Start with only `spec` set. */
struct probe_plan {
	const struct probe_spec *spec;
	struct probe *first;
	size_t count;
	struct warnings warnings;
};

/* Adds a probe without points. */
int probe_plan_add(struct probe_plan *plan, const char *name, struct probe **out,
		   struct schedscope_error *err);

/* Removes the probe that was added last. */
void probe_plan_drop(struct probe_plan *plan);
void probe_plan_release(struct probe_plan *plan);

/* Returns a site whose position is the stack pointer, or NULL when out of memory. It moves at the next call.
 */
struct probe_point *probe_add_point(struct probe *probe, enum probe_site_kind kind, uint64_t address);

/* Has the site read that one of the spec's values from the operand, if the value is wanted. */
void probe_point_read(struct probe_point *point, size_t value, struct probe_operand operand);

/* Frees a list of probes. */
void probes_free(struct probe *probe);
