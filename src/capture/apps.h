/* The instrumented programs that a capture reads. A zeroed struct reads none. */
#pragma once

#include <schedscope/capture.h>

#include "capture/app_filter.h"
#include "capture/app_finder.h"

struct apps {
	struct app_finder *finder;
	struct model *model;
	struct app_filter filter;
	bool is_filtered;
	bool has_cgroup_filter;
	bool hides_threads;
	uint64_t grace; /* How long a new program has to become chosen. */
	bool has_trusted_group;
	gid_t trusted_group;

	struct app *first;
	size_t count;
	uint8_t *buffer;
	struct app_arena arena;
	uint64_t start;
	uint64_t end;		/* 0 until apps_hurry(). */
	uint64_t holding_since; /* 0 while the watermark is free. */
	uint64_t last_busy;
	bool is_holding;
	bool is_last_drain;
	uint64_t oldest_unread; /* UINT64_MAX if the last drain read all. */
};

/* The programs need not be loaded before the first drain. With SCHEDSCOPE_CAPTURE_NO_APPS it opens nothing.
 */
int apps_open(struct apps *apps, const struct schedscope_capture_options *options,
	      const struct programs *programs, struct model *model, struct schedscope_error *err);

/* Lets the members of a group fire triggers, besides root and our own user. */
void apps_trust_group(struct apps *apps, gid_t group);

/*
 * However much they have written, it does a bounded amount of work, and reads nothing under strain. Returns
 * how far the watermark may go for their events to keep their times. No program holds it back for long.
 */
uint64_t apps_drain(struct apps *apps, struct app_destination *to, bool is_strained);

/* The capture is ending, so a drain that is still behind after a second reads the rest at once. */
void apps_hurry(struct apps *apps, uint64_t now);

/* Programs make no system call to wake us, so their rings are polled. Returns UINT64_MAX if there are none.
 */
uint64_t apps_next_due(const struct apps *apps, uint64_t now);

void apps_close(struct apps *apps);
