/* Streams a recording, ours or another tool's, into a model. Memory does not grow with it. */
#pragma once

#include <schedscope/common.h>

#include "base/macros.h"
#include "event/time_window.h"
#include "input/trace_info.h"
#include "model/model.h"

struct reader_options {
	uint32_t machine; /* Which of a merged trace's machines to read, from 0 in the order of the file. */
	uint64_t shift;	  /* Added to every time. */
	int copy_fd;	  /* If not 0, a file to read from its start, in place of the path. */
	bool skip_tracepoints;	/* Counters are then skipped too. */
	struct vetting vetting; /* From the info of an earlier opening, or zeros. */
	bool skip_stacks;
	bool skip_cmdlines;
	void (*on_progress)(void *context, uint64_t bytes_read,
			    uint64_t bytes_total); /* The total can be 0. */
	void *context;
};

struct reader;

/*
 * Reads as far as it takes to know when the trace starts, but tells the model nothing yet.
 * "-" is standard input. Errors name the file.
 */
int reader_open(const char *path, struct model *model, const struct reader_options *options,
		struct reader **out, struct schedscope_error *err);

/* Has the model's ledger count only what was left out in that window. Call it before feeding the model. */
void reader_set_window(struct reader *reader, struct window window);

/* Feeds the model every event up to `time`. Returns 0, or 1 if the trace ends before that. */
int reader_run_until(struct reader *reader, uint64_t time, struct schedscope_error *err);

/* Reads on without feeding the model, so that reader_info() is complete. */
int reader_skim(struct reader *reader, struct schedscope_error *err);

const struct trace_info *reader_info(const struct reader *reader);

/* Returns the triggers that have been read so far. They last until the next read. */
const struct mark *reader_marks(const struct reader *reader, size_t *count);

void reader_close(struct reader *reader);
DEFINE_SCOPED(struct reader, reader_close)
