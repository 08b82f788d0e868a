/* Makes one recording of files and directories: the parts that a time needs, and what is missing from it. */
#pragma once

#include "export/feedback.h"
#include "export/input_files.h"

/* The time that the flags choose. `at` comes without the other two. */
struct time_choice {
	struct moment from;
	struct moment to;
	struct moment at;
};

struct timeline_request {
	const char *const *paths; /* Ends with NULL. "-" is standard input. */
	struct time_choice time;
	uint64_t lead;	   /* With `at`, the files of this much time before the window are needed too. */
	bool needs_totals; /* Each part's info has to be complete before it is read. */
	struct reader_options options;
	const struct feedback *feedback;
};

/* A zeroed struct is empty. Times are on the plan's shared timeline. */
struct timeline {
	const char *name; /* For messages. */
	struct input_files files;
	struct plan plan;
	struct machine_info clock;
	uint64_t start; /* That of the earliest part. */
	struct window window;
	uint64_t at;	     /* The moment that was asked about, or 0. */
	uint64_t early_ns;   /* So much of the time that was asked for is before the start. */
	struct window asked; /* On the wall clock, if the files were chosen by it. */
};

/* Release the timeline even if this fails. */
int timeline_open(struct timeline *timeline, const struct timeline_request *request,
		  struct schedscope_error *err);

/* Drops the parts of all other machines, and gives this one its own clock back. */
void timeline_keep_machine(struct timeline *timeline, uint32_t machine);

/* The error for a window in which nothing was recorded. */
int timeline_holds_nothing(struct timeline *timeline, struct schedscope_error *err);

/* Finds the stretches of a window that no part covers, once the parts have been read. False: no memory. */
bool timeline_find_missing(const struct timeline *timeline, struct window window,
			   struct missing_time *missing);

void timeline_release(struct timeline *timeline);
