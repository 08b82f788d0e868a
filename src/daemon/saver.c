#include "daemon/saver.h"

#include <string.h>

#include "base/error.h"

static void save(struct job *job)
{
	struct saved_trace *trace = (struct saved_trace *)job;
	struct output_file output;
	int rc = trace->saver->open(&output, trace->path, &trace->err);

	if (rc == 0 && (rc = window_range_write(&trace->range, output.fd)) < 0)
		error_from_write(&trace->err, -rc, output.label);
	if (rc == 0)
		rc = output_file_commit(&output, &trace->err);
	trace->is_regular = output.is_regular;

	int close_rc = output_file_close(&output, rc < 0 ? NULL : &trace->err);

	trace->rc = rc < 0 ? rc : close_rc;
}

static void name_trace(char out[PATH_MAX], const char *path, int32_t number)
{
	const char *name = strrchr(path, '/'), *dot = strrchr(name ? name : path, '.');
	size_t stem = dot ? (size_t)(dot - path) : strlen(path);

	if (number == 1)
		snprintf(out, PATH_MAX, "%s", path);
	else
		snprintf(out, PATH_MAX, "%.*s-%d%s", (int)stem, path, number, path + stem);
}

int saver_start(struct saver *saver, struct schedscope_error *err)
{
	return worker_start(&saver->worker, "schedscope-disk", err);
}

bool saver_wants_more(const struct saver *saver)
{
	return saver->triggered < saver->trigger_limit && !(saver->is_stream && saver->taken);
}

void saver_take_snapshot(void *context, struct window_range *range, const struct snapshot_cause *cause)
{
	struct saver *saver = context;
	bool is_wanted = saver_wants_more(saver) || (!cause->trigger && !saver->is_stream);
	struct saved_trace *trace = is_wanted ? calloc(1, sizeof(*trace)) : NULL;

	if (!trace) {
		ledger_add(saver->ledger, LEFT_OUT_WRITES, is_wanted);
		window_range_release(range);
		return;
	}
	trace->job = (struct job){ .run = save, .bytes = range->bytes };
	trace->saver = saver;
	trace->mark = cause->mark;
	trace->range = window_range_take(range);
	saver->triggered += cause->trigger != NULL;
	name_trace(trace->path, saver->path, ++saver->taken);
	worker_submit(&saver->worker, &trace->job);
}

void saver_collect(struct saver *saver)
{
	for (struct job *job; (job = worker_take_done(&saver->worker)); free(job)) {
		struct saved_trace *trace = (struct saved_trace *)job;

		saver->failed |= trace->rc < 0;
		saver->on_saved(trace);
		window_range_release(&trace->range);
	}
}

void saver_stop(struct saver *saver)
{
	worker_stop(&saver->worker);
	saver_collect(saver);
}
