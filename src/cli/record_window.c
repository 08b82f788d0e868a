#include "cli/record_window.h"

#include <string.h>

#include "base/clock.h"
#include "base/units.h"
#include "base/worker.h"
#include "cli/output.h"
#include "cli/record_start.h"
#include "cli/record_text.h"
#include "cli/signals.h"
#include "cli/ui.h"

struct saving {
	struct job job;
	struct window_range range;
	struct mark mark; /* Zeroed if nothing fired. */
	char path[PATH_MAX];
	bool is_regular;
	int rc;
	struct schedscope_error err;
};

struct session {
	const struct record_request *request;
	struct child *child;
	struct flight flight;
	struct worker worker;
	struct progress progress;
	struct record_clocks start;
	int32_t triggered; /* Traces that a trigger asked for. */
	int32_t taken;	   /* All of them. */
	bool is_stream;	   /* The output can take only one. */
	bool failed;
};

static void save(struct job *job)
{
	struct saving *saving = (struct saving *)job;
	struct output_file output;
	int rc = output_open(&output, saving->path, &saving->err);

	if (rc == 0 && (rc = window_range_write(&saving->range, output.fd)) < 0)
		error_from_write(&saving->err, -rc, output.label);
	if (rc == 0)
		rc = output_file_commit(&output, &saving->err);
	saving->is_regular = output.is_regular;
	saving->rc = output_file_close(&output, rc < 0 ? NULL : &saving->err);
	saving->rc = rc < 0 ? rc : saving->rc;
}

/* The second trace of "a.pftrace" is "a-2.pftrace". */
static void name_trace(char out[PATH_MAX], const char *path, int32_t number)
{
	const char *name = strrchr(path, '/'), *dot = strrchr(name ? name : path, '.');
	size_t stem = dot ? (size_t)(dot - path) : strlen(path);

	if (number == 1)
		snprintf(out, PATH_MAX, "%s", path);
	else
		snprintf(out, PATH_MAX, "%.*s-%d%s", (int)stem, path, number, path + stem);
}

static bool wants_more(const struct session *session)
{
	return session->triggered < session->request->count && !(session->is_stream && session->taken);
}

static void on_snapshot(void *context, struct window_range *range, const struct snapshot_cause *cause)
{
	struct session *session = context;
	bool is_wanted = wants_more(session) || !(cause->trigger || session->is_stream);
	struct saving *saving = is_wanted ? calloc(1, sizeof(*saving)) : NULL;

	if (!saving) {
		ledger_add(&capture_model(session->flight.capture)->ledger, LEFT_OUT_WRITES, is_wanted);
		window_range_release(range);
		return;
	}
	saving->job = (struct job){ .run = save, .bytes = range->bytes };
	saving->mark = cause->mark;
	saving->range = window_range_take(range);
	session->triggered += cause->trigger != NULL;
	name_trace(saving->path, session->request->path, ++session->taken);
	worker_submit(&session->worker, &saving->job);
}

static void print_saved(struct session *session)
{
	for (struct saving *saving; (saving = (struct saving *)worker_take_done(&session->worker));
	     free(saving)) {
		char tid[32] = "";

		session->failed |= saving->rc < 0;
		if (saving->mark.tid)
			snprintf(tid, sizeof(tid), " --tid %d", saving->mark.tid);
		if (saving->rc < 0)
			ui_fail(&saving->err);
		else
			ui_say("Wrote %s: %s",
			       output_names_stdout(saving->path) ? "standard output" : saving->path,
			       window_range_describe(&saving->range, saving->mark.start).text);
		if (saving->rc == 0)
			record_print_left_out(&saving->range.left_out);
		if (saving->rc == 0 && saving->is_regular)
			ui_say("Next: schedscope report why %s%s", shell_quote(saving->path).text, tid);
		window_range_release(&saving->range);
	}
}

static uint64_t worst_so_far(const struct flight *flight)
{
	uint64_t worst = 0;

	for (size_t i = 0; i < flight->options->trigger_count; i++)
		worst = MAX(worst, flight->engine.worst[i]);
	return worst;
}

static int open_flight(void *context, struct schedscope_error *err)
{
	struct session *session = context;
	const struct capture_flags *capture_flags = &session->request->capture_flags;
	struct flight_listener listener = { .log = record_log(),
					    .on_snapshot = on_snapshot,
					    .context = session };

	return flight_open(&session->flight, &capture_flags->options, &capture_flags->flight, listener, err);
}

static int begin_flight(void *context, struct schedscope_error *err)
{
	struct session *session = context;
	int rc = flight_start(&session->flight, err);

	if (rc < 0)
		return rc;
	record_print_warnings(session->flight.capture);
	record_print_triggers(&session->flight);
	return 0;
}

static int drain_flight(void *session, struct schedscope_error *err)
{
	return flight_step(&((struct session *)session)->flight, 0, err);
}

/* The worker comes first, so that it does not write at the priority of the draining. */
static int start(struct session *session, struct schedscope_error *err)
{
	struct record_steps steps = {
		.open = open_flight, .begin = begin_flight, .drain = drain_flight, .context = session
	};
	int rc = output_check(session->request->path, err);

	if (rc < 0 || (rc = worker_start(&session->worker, "schedscope-disk", err)) < 0)
		return rc;
	return record_start(session->request, session->child, steps, err);
}

static int keep_watch(struct session *session, struct schedscope_error *err)
{
	struct flight *flight = &session->flight;
	int rc = 0;

	session->start = record_read_clocks();
	while (rc == 0 && wants_more(session) && !session->failed &&
	       record_goes_on(session->child, flight->capture)) {
		uint64_t worst = worst_so_far(flight);

		if (!session->request->command)
			progress_show(&session->progress, "Keeping the last %s (%s). %s%s%sCtrl-C stops.",
				      units_duration(flight_held_ns(flight)).text,
				      units_size(history_bytes(&flight->history)).text,
				      worst ? "Worst so far: " : "", worst ? units_duration(worst).text : "",
				      worst ? ". " : "");
		if (signals_take_snapshot_request())
			flight_ask(flight, UINT64_MAX, 0);
		flight_pause_at(flight, UINT64_MAX);
		rc = flight_step(flight, flight_timeout_ms(flight), err);
		print_saved(session);
	}
	progress_clear(&session->progress);
	if (signals_take_snapshot_request() || !flight->options->trigger_count)
		flight_ask(flight, UINT64_MAX, 0);
	return rc < 0 ? rc : flight_stop(flight, err);
}

static void print_closing(struct session *session)
{
	uint64_t worst = worst_so_far(&session->flight);

	if (session->flight.options->trigger_count && !session->triggered)
		ui_say("No trigger fired%s.%s%s%s", session->taken ? "" : ", so nothing was written",
		       worst ? " The worst was " : "", worst ? units_duration(worst).text : "",
		       worst ? "." : "");
	record_print_closing(session->flight.capture, NULL, session->start);
}

static int run(struct session *session)
{
	struct schedscope_error err;

	if (start(session, &err) < 0)
		return err.code == -EINVAL ? ui_usage_error("%s", err.message) : ui_fail(&err);
	return keep_watch(session, &err) < 0 ? ui_fail(&err) : EXIT_SUCCESS;
}

int record_window(const struct record_request *request, struct child *child)
{
	SCOPED(free) struct session *session = calloc(1, sizeof(*session));

	if (!session)
		return ui_error("out of memory"), EXIT_FAILURE;
	session->request = request;
	session->child = child;
	session->is_stream = output_names_stream(request->path);

	int status = run(session);

	worker_stop(&session->worker);
	print_saved(session);
	if (status == EXIT_SUCCESS)
		print_closing(session);
	flight_close(&session->flight);
	return status ? status : session->failed ? EXIT_FAILURE : child_report_status(child);
}
