/* Feeds a model with the events of this machine, in time order. capture/source.h says where they come from.
 */
#pragma once

#include <sys/types.h>

#include "base/clock.h"
#include "base/crew.h"
#include "capture/programs.h"
#include "capture/streams.h"
#include "symbols/symbols.h"

enum {
	SOURCE_LIMIT = 12
};

/* A way for events to reach the trace without the model. */
struct shortcut {
	void *context;
	/* Sends the streams' records and the sorter's events up to that time on their way. */
	void (*release)(void *context, uint64_t until);
	/* Makes all of the model's state right again. */
	void (*settle)(void *context);
};

/* A zeroed struct can be closed. It must not move once it is open. */
struct capture {
	/* The owner may set these at any time after opening. */
	uint64_t pause_at;     /* If this is above the watermark, one drain ends exactly there. */
	bool output_is_behind; /* Tracepoints are then dropped, so that the scheduler's events need not be. */
	struct shortcut shortcut;
	struct crew *crew; /* If set, it shares the reading of the groups' rings. */
	bool has_trusted_group;
	gid_t trusted_group; /* Its programs may fire triggers, like those of root and of our own user. */

	/* The owner may read these. */
	uint64_t watermark; /* The model has seen every event up to this time. */
	int epoll_fd;	    /* It is readable when a source wants a drain. */
	struct programs programs;
	struct tracepoint_set tracepoints;
	struct warnings warnings;

	/* The sources share these. */
	struct model *model;
	struct sorter sorter;
	size_t lanes_claimed;
	struct streams streams; /* The scheduler and the task source both follow the CPUs' stages. */
	struct sleep_decoder sleeps;
	struct symbols kernel_symbols;
	bool has_tried_kernel_symbols;
	uint64_t clock_offset;
	bool is_recording; /* The start is over, and events go into the trace. */

	struct open_source {
		const struct source *type;
		void *state;
	} sources[SOURCE_LIMIT];
	size_t source_count;
	uint64_t probed_at;	  /* When every CPU had last been asked what it runs. */
	uint64_t next_miss_count; /* The watermark from which the sources count their misses again. */
};

/* Loads the BPF programs, and opens the sources that the options ask for. Nothing is recorded yet. */
int capture_open(struct capture *capture, struct model *model,
		 const struct schedscope_capture_options *options, struct schedscope_error *err);

/* Attaches, and brings the model up to date with every task and CPU as of the watermark. */
int capture_start(struct capture *capture, struct schedscope_error *err);

/* Feeds the model what has arrived, but nothing after `limit`. */
int capture_drain(struct capture *capture, uint64_t limit, struct schedscope_error *err);

/* Afterwards the model's state is that at the watermark, even if there is a shortcut. */
static inline void capture_settle_model(const struct capture *capture)
{
	if (capture->shortcut.settle)
		capture->shortcut.settle(capture->shortcut.context);
}

/* Returns the time at which a drain is due even if epoll_fd stays quiet, or UINT64_MAX. */
uint64_t capture_next_due(const struct capture *capture, uint64_t now);

/* Feeds the model every event up to `time`, which must not lie in the future, and detaches. */
int capture_stop(struct capture *capture, uint64_t time, struct schedscope_error *err);

void capture_close(struct capture *capture);

/* Returns the time on the events' clock. */
static inline uint64_t capture_now(const struct capture *capture)
{
	return clock_kernel_ns(capture->clock_offset);
}
