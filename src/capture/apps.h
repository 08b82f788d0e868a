/* The instrumented programs that a capture reads. A zeroed struct reads none. */
#pragma once

#include "capture/app_finder.h"

struct apps {
	struct app_finder *finder;
	struct app *first;
	size_t count;
	uint8_t *buffer;
	uint64_t last_busy;
	bool has_trusted_group;
	gid_t trusted_group;
};

int apps_open(struct apps *apps, struct schedscope_error *err);

/* Lets the members of a group fire triggers, besides root and our own user. */
void apps_trust_group(struct apps *apps, gid_t group);

/* However much they have written, it does a bounded amount of work. */
void apps_drain(struct apps *apps, struct app_destination *to);

/* Programs make no system call to wake us, so their rings are polled. Returns UINT64_MAX if there are none.
 */
uint64_t apps_next_due(const struct apps *apps, uint64_t now);

void apps_close(struct apps *apps);
