/* The part of a trace that --from and --to choose. */
#pragma once

#include <stdbool.h>
#include <time.h>

#include <schedscope/common.h>

#include "event/trace_format.h"

/* A zeroed struct is "not given". */
struct moment {
	enum {
		MOMENT_UNSET,
		MOMENT_OFFSET,
		MOMENT_TIME_OF_DAY,
		MOMENT_WALL_CLOCK
	} kind;
	uint64_t ns;   /* From the trace's start, from local midnight, or from the epoch. */
	uint64_t step; /* What the last digit typed is worth: 10:39 stands for all of that minute. */
};

/* "1.5s", "+1.5s", "10:39:55.208", or "2026-03-01T10:39:55" with an optional "Z" or "+01:00". */
int moment_parse(const char *text, struct moment *moment, struct schedscope_error *err);

/* Times on the trace's clock. `to` is UINT64_MAX for the trace's end. */
struct window {
	uint64_t from;
	uint64_t to;
};

int window_resolve(struct moment from, struct moment to, uint64_t start, const struct machine_info *machine,
		   struct window *window, struct schedscope_error *err);

/* The error for a window that begins after the trace has ended. */
int window_past_end(uint64_t start, uint64_t end, struct schedscope_error *err);
