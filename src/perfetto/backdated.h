/* Gaps and stalls are known only some time after they began. No packet may be older than the preamble that it
 * follows, so they are encoded once that preamble is chosen. */
#pragma once

#include "perfetto/packets.h"

/* Keeps a backdated event after the switch that it refers to, which a tie may have moved. */
#define BACKDATE_MARGIN UINT64_C(16)

struct backdated {
	enum {
		BACKDATED_GAP,
		BACKDATED_STALL
	} kind;
	union {
		struct {
			struct event event;
			int32_t prev_tid;
			int16_t prev_prio;
			struct comm prev_comm;
			struct comm comm;
		} gap;
		struct mark stall;
	};
};

/* `from` is the time of the preamble. False when out of memory. */
bool backdated_write(struct packet_stream *out, const struct backdated *item, uint64_t from);
