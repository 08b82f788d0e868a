/* The user's tracepoints: as typed or generic events, with the types and symbols that they refer to. */
#pragma once

#include "event/tracepoint.h"
#include "perfetto/bundle.h"

/* Returns the most bytes that writing the tracepoint can add to a chunk. */
size_t tracepoint_size_bound(const struct tracepoint *tracepoint);

void tracepoint_write_type(const struct packet_stream *out, const struct tracepoint_type *type);

/* `symbols` has a key for each address that this chunk has named. */
void tracepoint_write(struct bundle *bundle, const struct packet_stream *out, struct map *symbols,
		      uint64_t time, const struct event *event);
