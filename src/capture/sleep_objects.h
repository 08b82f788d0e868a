/* The names of the files, sockets, disks and kernel functions that the handlers have described, by key. */
#pragma once

#include "model/model.h"
#include "records.h"

/* A struct with only its model set is empty. */
struct sleep_objects {
	struct model *model; /* The objects use its strings, its ledger and its out-of-memory flag. */
	struct map by_key;
	size_t bytes;
	bool on_probation;
};

/* Takes a record of `size` bytes. */
void sleep_objects_take(struct sleep_objects *objects, const struct object_record *record, size_t size);

/* Returns "" for a key that is 0 or unknown. */
const char *sleep_objects_text(const struct sleep_objects *objects, uint64_t key);

/* Returns the name's id in the model's string pool, or 0. */
uint32_t sleep_objects_intern(struct sleep_objects *objects, uint64_t key);

/*
 * Call this now and then. Once there are many objects, one call returns true, and the kernel must then
 * describe them all again. The next call drops those that were not used in between and that no thread sleeps
 * on.
 */
bool sleep_objects_forget(struct sleep_objects *objects);

void sleep_objects_release(struct sleep_objects *objects);
