/* Deals a flight recorder's pieces out to files. Each file ends where the next begins. */
#pragma once

#include "daemon/archive.h"
#include "daemon/flight.h"

/* Start with the first four set, and one of period and size. */
struct rotation {
	struct flight *flight;
	struct archive *archive;
	uint64_t period;
	uint64_t size;

	uint64_t due; /* The time of the next file. */
	uint64_t bytes;
	struct window_range unsent;
	struct window_part *trailer;
	bool is_open;
	bool awaits_preamble; /* The next file's is with the compressor. */
	bool is_new;	      /* The archive has had nothing of this file. */
	bool in_preamble;     /* The last piece was of a head, */
	bool takes_preamble;  /* and the file begins with that. */
};

void rotation_take_part(struct rotation *rotation, struct window_part *part);

/* Call after each step of the flight recorder. Returns when a step should next end. */
uint64_t rotation_advance(struct rotation *rotation);

/* Call once the flight recorder has stopped. */
void rotation_finish(struct rotation *rotation);

void rotation_release(struct rotation *rotation);
