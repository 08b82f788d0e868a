/* The tracks that track events go on. Each chunk describes those that it uses. */
#pragma once

#include "model/flows.h"
#include "perfetto/packets.h"

struct tracks {
	uint64_t first_uuid; /* It is chosen at random, so that the uuids of different traces do not meet. */
	uint32_t chunk;	     /* The present chunk's number, from 1. */
	TASK_SLOT(uint32_t) described_in; /* The last chunk that described a thread's track. */
	struct map described; /* The tracks that this chunk has described, apart from those of threads. */
};

/* These return the track's uuid. */
uint64_t tracks_of_thread(struct tracks *tracks, const struct packet_stream *out, uint64_t time,
			  struct task *task);
uint64_t tracks_of_counter(struct tracks *tracks, const struct packet_stream *out, uint64_t time,
			   const struct task *task, const char *name);

/* Describes a thread's track in a preamble, which is no part of a chunk. */
uint64_t tracks_describe_thread(const struct tracks *tracks, const struct packet_stream *out, uint64_t time,
				const struct task *task);

/* Perfetto draws flows only between slices, so each step of one of the kernel's becomes an instant. */
void tracks_write_step(struct tracks *tracks, const struct packet_stream *out, uint64_t time, uint16_t cpu,
		       struct flow_step step);

void tracks_begin_chunk(struct tracks *tracks);
void tracks_release(struct tracks *tracks);
