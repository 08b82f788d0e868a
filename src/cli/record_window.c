#include "cli/record_window.h"

#include "base/units.h"
#include "cli/output.h"
#include "cli/signals.h"
#include "daemon/saver.h"
#include "render/words.h"

struct window_recording {
	struct recording *recording;
	struct flight flight;
	struct saver saver;
};

static void print_saved(const struct saved_trace *trace)
{
	char tid[32] = "";

	if (trace->rc < 0) {
		ui_fail(&trace->err);
		return;
	}
	if (trace->mark.tid)
		snprintf(tid, sizeof(tid), " --tid %d", trace->mark.tid);
	ui_say("Wrote %s: %s", output_names_stdout(trace->path) ? "standard output" : trace->path,
	       window_range_describe(&trace->range, trace->mark.start).text);
	record_print_left_out(&trace->range.left_out);
	if (trace->is_regular)
		ui_say("Next: schedscope report why %s%s", words_for_shell(trace->path).text, tid);
}

static int start(struct window_recording *window, struct schedscope_error *err)
{
	struct recording *recording = window->recording;
	const struct capture_flags *flags = &recording->request.capture_flags;
	struct flight_listener listener = { .log = record_log(),
					    .on_snapshot = saver_take_snapshot,
					    .context = &window->saver };
	int rc = output_check(recording->request.path, err);

	/* The saver starts first, so that it does not write at the priority of the draining. */
	if (rc < 0 || (rc = saver_start(&window->saver, err)) < 0 ||
	    (rc = recording_prepare(recording, err)) < 0)
		return rc;
	rc = flight_open(&window->flight, &recording->session, &flags->options, &flags->flight, listener,
			 err);
	if (rc < 0)
		return rc;
	signals_install();
	if ((rc = flight_start(&window->flight, err)) < 0)
		return rc;
	record_print_warnings(&recording->session);
	record_print_triggers(&window->flight);
	return recording_start_command(recording, err);
}

static bool goes_on(void *context)
{
	struct window_recording *window = context;
	struct flight *flight = &window->flight;
	uint64_t worst = trigger_engine_worst(&flight->engine);

	saver_collect(&window->saver);
	if (!saver_wants_more(&window->saver) || window->saver.failed ||
	    !recording_goes_on(window->recording))
		return false;
	/* A command has the terminal to itself. */
	if (!window->recording->request.command)
		progress_show(&window->recording->progress, "Keeping the last %s (%s). %s%s%sCtrl-C stops.",
			      units_duration(flight_held_ns(flight)).text,
			      units_size(history_bytes(&flight->history)).text, worst ? "Worst so far: " : "",
			      worst ? units_duration(worst).text : "", worst ? ". " : "");
	if (signals_take_snapshot_request())
		flight_request_snapshot(flight, UINT64_MAX, 0);
	return true;
}

static int run(struct window_recording *window)
{
	struct flight *flight = &window->flight;
	struct schedscope_error err;

	if (start(window, &err) < 0)
		return err.code == -EINVAL ? ui_usage_error("%s", err.message) : ui_fail(&err);
	if (recording_run(window->recording, goes_on, window, &err) < 0)
		return ui_fail(&err);
	if (signals_take_snapshot_request() || !flight->options->trigger_count)
		flight_request_snapshot(flight, UINT64_MAX, 0);
	return flight_stop(flight, &err) < 0 ? ui_fail(&err) : EXIT_SUCCESS;
}

static void print_closing(const struct window_recording *window)
{
	uint64_t worst = trigger_engine_worst(&window->flight.engine);

	if (window->flight.options->trigger_count && !window->saver.triggered)
		ui_say("No trigger fired%s.%s%s%s", window->saver.taken ? "" : ", so nothing was written",
		       worst ? " The worst was " : "", worst ? units_duration(worst).text : "",
		       worst ? "." : "");
	record_print_closing(&window->recording->session, NULL, window->recording->start);
}

int record_window(struct recording *recording)
{
	const struct record_request *request = &recording->request;
	struct window_recording window = {
		.recording = recording,
		.saver = { .path = request->path,
			   .is_stream = output_names_stream(request->path),
			   .trigger_limit = request->count,
			   .ledger = &recording->session.model.ledger,
			   .open = output_open,
			   .on_saved = print_saved },
	};
	int status = run(&window);

	saver_stop(&window.saver);
	if (status == EXIT_SUCCESS)
		print_closing(&window);
	flight_close(&window.flight);
	session_close(&recording->session);
	if (status != EXIT_SUCCESS)
		return status;
	return window.saver.failed ? EXIT_FAILURE : child_report_status(&recording->child);
}
