/* schedscope record */
#include "base/clock.h"
#include "base/units.h"
#include "cli/child.h"
#include "cli/commands.h"
#include "cli/messages.h"
#include "cli/output.h"
#include "cli/record_delays.h"
#include "cli/record_flags.h"
#include "cli/record_start.h"
#include "cli/record_text.h"
#include "cli/record_window.h"
#include "cli/ui.h"

struct recording {
	struct record_request request;
	struct schedscope_capture *capture;
	struct output_file output;
	struct child child;
	struct record_delays delays;
	struct record_clocks start;
};

static struct schedscope_capture_stats get_stats(const struct recording *recording)
{
	struct schedscope_capture_stats stats = { .size = sizeof(stats) };

	schedscope_capture_get_stats(recording->capture, &stats);
	return stats;
}

static int open_capture(void *context, struct schedscope_error *err)
{
	struct recording *recording = context;
	int rc = schedscope_capture_open(&recording->request.capture_flags.options, &recording->capture, err);

	if (rc < 0 || (rc = output_open(&recording->output, recording->request.path, err)) < 0)
		return rc;
	output_guard(&recording->output);
	record_delays_watch(&recording->delays, recording->capture);
	return 0;
}

static int begin_capture(void *context, struct schedscope_error *err)
{
	struct recording *recording = context;
	int rc = schedscope_capture_start(recording->capture, recording->output.fd, err);

	if (rc < 0)
		return rc;
	record_delays_start(&recording->delays, recording->capture);
	record_print_warnings(recording->capture);
	return 0;
}

static int drain_capture(void *recording, struct schedscope_error *err)
{
	return schedscope_capture_poll(((struct recording *)recording)->capture, 0, err);
}

static int commit_output(void *recording, struct schedscope_error *err)
{
	return output_file_commit(&((struct recording *)recording)->output, err);
}

static int record(struct recording *recording, struct schedscope_error *err)
{
	struct progress progress = { 0 };
	int rc = 0;

	recording->start = record_read_clocks();
	while (rc == 0 && record_goes_on(&recording->child, recording->capture)) {
		struct schedscope_capture_stats stats = get_stats(recording);

		/* A command has the terminal to itself. */
		if (!recording->request.command)
			progress_show(&progress, "Recording: %.1f s, %s switches, %s, %s lost. Ctrl-C stops.",
				      (double)stats.duration_ns / NS_PER_S, units_count(stats.switches).text,
				      units_size(stats.bytes_written).text,
				      units_count(stats.lost_events).text);
		rc = schedscope_capture_poll(recording->capture, -1, err);
	}
	progress_clear(&progress);
	return rc < 0 ? rc : schedscope_capture_stop(recording->capture, err);
}

static int run(struct recording *recording)
{
	struct record_steps steps = { open_capture, begin_capture, drain_capture, commit_output, recording };
	struct schedscope_error err;

	if (recording->request.user && child_set_user(&recording->child, recording->request.user, &err) < 0)
		return ui_usage_error("--user: %s", err.message);
	if (recording->request.capture_flags.flight_flag)
		return record_window(&recording->request, &recording->child);
	if (record_start(&recording->request, &recording->child, steps, &err) < 0)
		return err.code == -EINVAL && !recording->capture ? ui_usage_error("%s", err.message)
								  : ui_fail(&err);

	int rc = record(recording, &err);

	if (rc == 0 && output_verify(&recording->output, get_stats(recording).bytes_written, &err) < 0)
		return ui_fail(&err);
	if (rc < 0 || output_file_close(&recording->output, &err) < 0) {
		if (!recording->output.is_regular)
			return ui_fail(&err);
		ui_error("%s. %s holds what came before.", err.message, recording->output.label);
		return EXIT_FAILURE;
	}
	messages_flush(UINT64_MAX);
	record_print_closing(recording->capture, recording->output.label, recording->start);

	int status = child_report_status(&recording->child);

	record_delays_print(&recording->delays,
			    recording->output.is_regular ? recording->output.label : NULL);
	if (recording->output.is_regular)
		ui_say("To see the timeline, open the file at https://ui.perfetto.dev");
	return status;
}

int record_main(int argc, char **argv)
{
	struct recording recording = { .output.fd = -1 };
	int status = record_parse_flags(argc, argv, &recording.request);

	if (status == RECORD_PROCEED)
		status = run(&recording);
	schedscope_capture_close(recording.capture);
	why_release(&recording.delays.why);
	output_file_close(&recording.output, NULL);
	child_finish(&recording.child);
	messages_flush(UINT64_MAX);
	child_release(&recording.child);
	event_flags_release(&recording.request.capture_flags.event_flags);
	return status;
}
