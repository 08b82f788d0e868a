/* A Perfetto trace: a fresh preamble at the window's start, and then the events, for each machine. */
#include "base/error.h"
#include "codec/deflate.h"
#include "export/formats.h"
#include "perfetto/writer.h"

struct perfetto_export {
	struct sink *sink;
	struct writer *writer;
};

static int begin(struct export_job *job, struct schedscope_error *err)
{
	SCOPED(free) struct perfetto_export *state = calloc(1, sizeof(*state));
	int rc = state ? sink_open(job->fd, (struct sink_options){ .compressor = &deflate_compressor },
				   &state->sink, err)
		       : error_no_memory(err);

	if (rc == 0)
		job->state = MOVE(state);
	return rc;
}

static int begin_machine(struct export_job *job, const struct machine_info *machine, uint64_t time,
			 struct schedscope_error *err)
{
	struct perfetto_export *state = job->state;

	state->writer = writer_new(job->model, state->sink,
				   (struct writer_options){ .machine_id = job->machine,
							    .shares_file = job->machines > 1,
							    .flows = machine->features & FEATURE_FLOWS });
	if (!state->writer)
		return error_no_memory(err);
	writer_begin(state->writer, machine, time);
	return 0;
}

static int end_machine(struct export_job *job, uint64_t time, struct schedscope_error *err)
{
	struct perfetto_export *state = job->state;

	writer_finish(state->writer, time);

	int rc = writer_status(state->writer, err);

	writer_free(MOVE(state->writer));
	return rc;
}

static bool end(struct export_job *job)
{
	sink_close(((struct perfetto_export *)job->state)->sink);
	free(job->state);
	return true;
}

const struct export_format export_perfetto = {
	.name = "perfetto",
	.extensions = EXTENSIONS(".pftrace", ".perfetto-trace", ".perfetto", ".pb"),
	.content = CONTENT_EVERYTHING,
	.is_binary = true,
	.begin = begin,
	.begin_machine = begin_machine,
	.end_machine = end_machine,
	.end = end,
};
