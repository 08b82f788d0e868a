/* Puts the records of the stack ring together, and has them unwound. */
#pragma once

#include "capture/stack_samplers.h"
#include "event/event.h"
#include "symbols/unwinder.h"

/* Set `samplers`, `sample_ns` and what the unwinder needs, and zero the rest. The struct is large. */
struct stack_decoder {
	struct samplers *samplers;
	struct unwinder unwinder;
	uint64_t sample_ns;
	uint64_t changes_read_at;
	struct map copies; /* Holds, by handler, the pages that have come for its next record. */
	struct pending_copy *spare;
	struct map python_stacks; /* Holds, likewise, the Python frames. */
	struct map offcpu;	  /* Holds, by tid, the records that wait for their user stack. */
	struct event *events;	  /* The owner takes these finished stacks. */
	size_t count;
	size_t capacity;
	_Atomic bool lacked_memory; /* Any thread may read this. */
};

/* This is a ringbuf_consumer. */
void stack_decoder_take(void *decoder, const void *record, size_t size);

/* Gives up on user stacks that are overdue. Returns the time of the first record that still waits, or `now`.
 */
uint64_t stack_decoder_expire(struct stack_decoder *decoder, uint64_t now);

/* Takes the record of a thread that is still asleep, and reads its user stack from the process. */
void stack_decoder_take_unfinished(struct stack_decoder *decoder, const struct stack_record *record);

void stack_decoder_release(struct stack_decoder *decoder);
