/* How a report or an export keeps its caller informed. It prints nothing itself. */
#pragma once

#include "event/time_window.h"
#include "input/reader.h"

/* Any function can be NULL. */
struct feedback {
	void (*on_progress)(void *context, uint64_t bytes_read, uint64_t bytes_total);
	void (*on_read)(void *context); /* No more progress will come. */
	/* Gets a warning or a note for the user. Names in it are not escaped. */
	void (*on_message)(void *context, const char *line);
	void *context;
};

/* Returns options with which a reader reports its progress. */
struct reader_options feedback_reader_options(const struct feedback *feedback);

void feedback_end_progress(const struct feedback *feedback);

PRINTF_LIKE(2) void feedback_say(const struct feedback *feedback, const char *format, ...);

/* Warns if the file is cut short. */
void feedback_check_file(const struct feedback *feedback, const char *path, const struct trace_info *info);

/* Warns if --from asked for a time before the start of the trace. */
void feedback_check_window(const struct feedback *feedback, struct moment from, struct window window,
			   uint64_t start);

/* Warns if scheduler events were left out where inputs overlap. */
void feedback_check_overlaps(const struct feedback *feedback, uint64_t unmerged);
