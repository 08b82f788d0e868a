/* Deals a flight recorder's parts out to files. Each file ends where the next begins. */
#pragma once

#include "daemon/archive.h"
#include "daemon/flight.h"

/* Set `flight`, `archive`, and one of `period` and `size`. Zero the rest. */
struct rotation {
	struct flight *flight;
	struct archive *archive;
	uint64_t period;
	uint64_t size;

	uint64_t due; /* When the next file begins. */
	uint64_t bytes;
	struct window_range unsent;
	struct window_part *trailer;
	bool is_open;
	bool awaits_preamble; /* The next file's preamble is with the compressor. */
	bool is_new;	      /* The archive has had nothing of this file. */
	bool in_preamble;     /* The last part belonged to a preamble. */
	bool takes_preamble;  /* The file begins with that preamble. */
};

void rotation_take_part(struct rotation *rotation, struct window_part *part);

/* Call this after each drain. Returns the watermark at which the next file begins, or UINT64_MAX. */
uint64_t rotation_advance(struct rotation *rotation);

/* Call this once the flight recorder has stopped. */
void rotation_finish(struct rotation *rotation);

void rotation_release(struct rotation *rotation);
