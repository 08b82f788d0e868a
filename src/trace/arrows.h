/* Flows in a trace. Perfetto draws them only between slices, so each step becomes an instant on a track. */
#pragma once

#include "model/flows.h"
#include "trace/packets.h"

struct arrows {
	struct flows flows;
	uint64_t first_uuid;
	uint32_t described_in[TRACE_MAX_CPUS]; /* The last chunk that described each CPU's track. */
};

/* Returns NULL when out of memory. */
struct arrows *arrows_new(void);

/* `chunk` numbers the chunk that `out` collects, from 1. */
void arrows_write_step(struct arrows *arrows, const struct packet_stream *out, uint32_t chunk, uint64_t time,
		       uint16_t cpu, struct flow_step step);

/* Accepts NULL. */
void arrows_free(struct arrows *arrows);
