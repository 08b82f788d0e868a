/* Turns the bytes of a program's ring into events. Nothing in them is trusted. */
#pragma once

#include "apps/protocol.h"
#include "model/app.h"
#include "model/sorter.h"

/* Where events go, and what they may claim. */
struct app_destination {
	struct sorter *sorter;
	size_t lane;
	uint64_t earliest;
	uint64_t latest;	/* The present; a drain keeps it up to date. */
	uint64_t clock_offset;	/* Of our own time namespace. */
	bool describes_threads; /* No kernel tells the model of them. */
	bool may_trigger;	/* Of the program that is being read. */
};

struct app_writer {
	int32_t pid; /* As the reader knows it; never from the ring. */
	int32_t tid;
	uint64_t clock_offset;
	uint64_t last_time;
};

/* Returns how many bytes were whole records, or -1 at the first that makes no sense. */
int64_t app_records_decode(const struct app_destination *to, struct app_writer *writer, const uint8_t *bytes,
			   size_t size);

void app_records_add_loss(const struct app_destination *to, const struct app_writer *writer, uint64_t count);

/* Does nothing unless the destination describes threads. */
void app_records_describe(const struct app_destination *to, const struct app_writer *writer, const char *name,
			  size_t size);
