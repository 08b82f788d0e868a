/* Turns the records of sleeps, objects and disks' completions into events. */
#pragma once

#include "capture/sleep_objects.h"
#include "event/sorter.h"

struct sleep_decoder {
	struct sorter *sorter;
	struct sleep_objects objects;
	struct map served; /* The sums that are not events yet, by disk, process and millisecond. */
	size_t served_lane;
	uint64_t secret; /* It keeps the kernel's addresses out of the trace. */
};

/* Takes a record with a sleep_record_tag. */
void sleep_decoder_take(struct sleep_decoder *decoder, const void *record, size_t size);

/* Returns the facts that the record shows. */
struct sleep_facts sleep_decoder_facts(struct sleep_decoder *decoder, const struct sleep_record *record);

/* Adds a RECORD_NOTE_SERVED to its sum. */
void sleep_decoder_add_served(struct sleep_decoder *decoder, struct record record, uint16_t cpu);

/* Pushes every sum to its lane of the sorter, dated at its last completion. */
void sleep_decoder_flush_served(struct sleep_decoder *decoder);

void sleep_decoder_release(struct sleep_decoder *decoder);
