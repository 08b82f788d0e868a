/* Stacks as Perfetto's samples. Each kind has a sequence of its own, which interns anew in every chunk. */
#pragma once

#include "event/frame_table.h"
#include "event/late_name.h"
#include "perfetto/packets.h"

/* A zeroed struct is at the start of a chunk. */
struct sample_tables {
	bool begun;
	struct string_pool names;
	struct string_pool paths;
	struct string_pool sources;
	struct string_pool build_ids;
	struct string_pool mappings; /* By a text of the ids of their build id and path. */
	struct frame_table frames;
};

/* Returns the most bytes that writing the stack can add to a chunk. */
size_t sample_size_bound(const struct stack *stack);

struct sample_times {
	uint64_t from;		/* The start of the trace. */
	uint64_t last_preamble; /* The sample's timestamp is not earlier than this. */
	uint64_t now;		/* When the model got the stack. */
};

/* Returns false when out of memory. */
bool sample_write(struct sample_tables *tables, const struct packet_stream *out, const struct event *event,
		  struct sample_times times);

void sample_write_late_name(const struct packet_stream *out, uint64_t time, const struct late_name *late);
void sample_write_loss(const struct packet_stream *out, uint64_t time, uint64_t count);

/* Leaves the tables empty, and ready for the next chunk. */
void sample_tables_release(struct sample_tables *tables);
