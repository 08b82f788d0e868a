/* schedscope record: writes a trace as it goes, unless the flags ask for a window. */
#include "base/clock.h"
#include "base/units.h"
#include "cli/commands.h"
#include "cli/messages.h"
#include "cli/output.h"
#include "cli/record_window.h"
#include "cli/signals.h"
#include "render/delays.h"
#include "render/words.h"
#include "session/stats.h"
#include "session/trace_file.h"

static bool is_chosen(const void *session, int32_t tid)
{
	return session_filter_matches(session, tid);
}

/* Returns once the trace has begun, the command runs, and the file has its name. */
static int start(struct recording *recording, struct output_file *output, struct delays *delays,
		 struct schedscope_error *err)
{
	struct session *session = &recording->session;
	int rc = output_open(output, recording->request.path, err);

	if (rc < 0)
		return rc;
	trace_file_guard(output);
	session->following = recording->request.summary;
	if (session->following != FOLLOW_NOTHING)
		delays_begin(delays, &session->model, session_features(session));
	if (session_has_filter(session))
		delays_choose(delays, is_chosen, session);
	signals_install();
	if ((rc = session_start(session, output->fd, err)) < 0)
		return rc;
	delays_start(delays, session_watermark(session));
	record_print_warnings(session);
	rc = recording_start_command(recording, err);
	return rc < 0 ? rc : output_file_commit(output, err);
}

static bool goes_on(void *context)
{
	struct recording *recording = context;

	if (!recording_goes_on(recording))
		return false;

	struct schedscope_capture_stats stats = session_stats(&recording->session);

	/* A command has the terminal to itself. */
	if (!recording->request.command)
		progress_show(&recording->progress,
			      "Recording: %.1f s, %s switches, %s, %s lost. Ctrl-C stops.",
			      (double)stats.duration_ns / NS_PER_S, units_count(stats.switches).text,
			      units_size(stats.bytes_written).text, units_count(stats.lost_events).text);
	return true;
}

/* If the file has lost its name, this says so, and points the label to where the trace is now. */
static int verify_output(struct output_file *output, uint64_t size, struct schedscope_error *err)
{
	int fate = trace_file_verify(output, size, output_options(), err);

	if (fate == TRACE_FILE_MOVED)
		ui_warn("%s was moved during the recording, to %s", output->label, output->path);
	else if (fate == TRACE_FILE_REWRITTEN)
		ui_warn("%s was removed during the recording, so it is written anew as %s", output->label,
			output->path);
	else
		return fate;
	output->label = output->path;
	return 0;
}

static int record_to_file(struct recording *recording, struct output_file *output, struct delays *delays)
{
	struct session *session = &recording->session;
	struct schedscope_error err;
	int rc = recording_prepare(recording, &err);

	if (rc < 0 || (rc = session_open(session, &recording->request.capture_flags.options, &err)) < 0)
		return rc == -EINVAL ? ui_usage_error("%s", err.message) : ui_fail(&err);
	if (start(recording, output, delays, &err) < 0)
		return err.code == -EINVAL ? ui_usage_error("%s", err.message) : ui_fail(&err);
	rc = recording_run(recording, goes_on, recording, &err);
	if (rc == 0)
		rc = session_stop(session, &err);
	if (rc == 0 && verify_output(output, session_stats(session).bytes_written, &err) < 0)
		return ui_fail(&err);
	if (rc < 0 || output_file_close(output, &err) < 0) {
		if (!output->is_regular)
			return ui_fail(&err);
		ui_error("%s. %s holds what came before.", err.message, output->label);
		return EXIT_FAILURE;
	}
	messages_flush(UINT64_MAX);
	record_print_closing(session, output->label, recording->start);

	int status = child_report_status(&recording->child);

	if (session->following != FOLLOW_NOTHING) {
		delays_finish(delays);
		delays_render_text(stderr, delays, output->is_regular ? output->label : NULL);
	}
	if (output->is_regular)
		ui_say("To see the timeline: schedscope open %s", words_for_shell(output->label).text);
	return status;
}

static int run(struct recording *recording)
{
	struct output_file output = { .fd = -1 };
	struct delays delays = { 0 };
	struct schedscope_error err;

	if (recording->request.user && child_set_user(&recording->child, recording->request.user, &err) < 0)
		return ui_usage_error("--user: %s", err.message);
	if (recording->request.capture_flags.flight_flag)
		return record_window(recording);

	int status = record_to_file(recording, &output, &delays);

	session_close(&recording->session);
	delays_release(&delays);
	output_file_close(&output, NULL);
	return status;
}

int record_main(int argc, char **argv)
{
	struct recording recording = { 0 };
	int status = record_parse_flags(argc, argv, &recording.request);

	if (status == COMMAND_PROCEED)
		status = run(&recording);
	child_finish(&recording.child);
	messages_flush(UINT64_MAX);
	child_release(&recording.child);
	event_flags_release(&recording.request.capture_flags.event_flags);
	return status;
}
