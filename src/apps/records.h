/* Turns the bytes of a program's ring into events. Nothing in them is trusted. */
#pragma once

#include "apps/protocol.h"
#include "base/ledger.h"
#include "event/app_event.h"
#include "event/sorter.h"

/* Where events go, and what they may claim. */
struct app_destination {
	struct sorter *sorter;
	size_t lane;
	struct app_arena *arena;
	struct ledger *ledger;
	uint64_t start; /* When the recording began. Older records are not counted as late. */
	uint64_t earliest;
	uint64_t latest;	/* The present; a drain keeps it up to date. */
	uint64_t clock_offset;	/* The offset of the reader's own time namespace. */
	bool describes_threads; /* No kernel events tell the model of the threads. */
	bool hides_threads;	/* A task filter hides some threads from the model. */
	bool may_trigger;	/* The program that is being read may fire triggers. */
};

struct app_writer {
	int32_t pid; /* This comes from the reader, never from the ring. */
	int32_t tid;
	uint64_t clock_offset;
	uint64_t last_time;
	unsigned __int128 skipped; /* A bit for each open section that was left out, the innermost lowest. */
	/*
	 * The next record may have been half written at the last drain, and so be older than the watermark.
	 */
	bool may_be_overtaken;
	/* The event for each code of a short record, once it has been seen. */
	struct app_event **short_events;
};

/* Reads a slot of the ring's table of names. */
struct app_names {
	bool (*fetch)(const void *context, size_t slot, struct shm_name *name);
	const void *context;
};

/*
 * Returns how many bytes were whole records, or -1 at the first that makes no sense. A record that cannot
 * have its own time is counted as lost.
 */
int64_t app_records_decode(const struct app_destination *to, struct app_writer *writer,
			   struct app_names names, const uint8_t *bytes, size_t size);

/* Does nothing for a count of 0. */
void app_records_add_loss(const struct app_destination *to, const struct app_writer *writer, uint64_t count);

/* Does nothing unless the destination describes threads. */
void app_records_describe(const struct app_destination *to, const struct app_writer *writer, const char *name,
			  size_t size);

void app_writer_release(struct app_writer *writer);
