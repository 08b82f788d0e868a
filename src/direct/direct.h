/*
 * The direct path. It cuts a capture into steps, and where that pays, has each group of CPUs encode its own
 * switches, wakeups and migrations, which then bypass the merge and the model.
 */
#pragma once

#include "base/crew.h"
#include "capture/streams.h"
#include "perfetto/writer.h"

/* How much of the scheduler's story the model's observers need. */
enum following {
	FOLLOW_ALL,
	FOLLOW_WHILE_CHEAP,
	FOLLOW_NOTHING
};

struct direct_parts {
	struct streams *streams;
	struct model *model;
	struct writer *writer; /* It must have begun, and have no size limit, flows or parts. */
	struct sink *sink;
	struct crew *crew; /* Without one, the caller encodes every group. */
	enum following following;
};

struct direct;

/* The model has had every event up to `time`. Returns NULL when out of memory. */
struct direct *direct_new(struct direct_parts parts, uint64_t time);

/* These two are the functions of a struct shortcut. */
void direct_release(void *direct, uint64_t until);
void direct_settle(void *direct);

/* Returns how many events have bypassed the model. */
uint64_t direct_events(const struct direct *direct);

/* Accepts NULL. */
void direct_free(struct direct *direct);
