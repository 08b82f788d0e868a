/* schedscope top: a flight recorder whose findings are shown interval by interval. */
#include <locale.h>

#include "base/file.h"
#include "cli/command_line.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "cli/process.h"
#include "cli/record_text.h"
#include "cli/signals.h"
#include "cli/top_flags.h"
#include "cli/top_screen.h"
#include "cli/ui.h"
#include "daemon/saver.h"
#include "render/words.h"
#include "session/stats.h"

struct top {
	struct top_request request;
	struct session session;
	struct flight flight;
	struct saver saver;
	struct intervals intervals;
	struct interval shown;
	struct interval skipped; /* Takes the intervals that end during a pause. */
	struct top_view view;
	struct ledger seen; /* What the capture had left out by the last interval that was shown. */
	uint64_t due;	    /* When the present interval ends. */
	int32_t printed;
	int write_error;
	bool has_screen;
	bool is_done;
	bool is_exhausted;
};

/* The flight recorder's log has no context, and its messages must not be printed over the screen. */
static struct top_screen screen;
static bool needs_drawing;

PRINTF_LIKE(1) static void say(const char *format, ...)
{
	TEXT_FORMAT(screen.notice, format);
	needs_drawing = true;
	if (!screen.terminal.screen)
		ui_say("%s", screen.notice);
}

static void say_saved(const struct saved_trace *trace)
{
	if (trace->rc < 0)
		say("Not saved: %s", trace->err.message);
	else
		say("Wrote %s: %s", trace->path, window_range_describe(&trace->range, 0).text);
}

static bool is_chosen(const void *session, int32_t tid)
{
	return session_filter_matches(session, tid);
}

/* A sleep gets its facts when it ends, so those that go on have to be asked for theirs. */
static void ask_sleepers(struct top *top, uint64_t now)
{
	struct facts_budget *budget = &top->flight.engine.facts;
	struct task *task;

	MAP_FOR_EACH(&top->session.model.tasks.by_tid, task)
		if (facts_budget_lacks(budget, task) &&
		    now - task->since >= top->intervals.waits.options.long_wait &&
		    (task->state == STATE_BLOCKED || !task->traits.is_kthread) &&
		    (!session_has_filter(&top->session) || is_chosen(&top->session, task->tid)))
			facts_budget_ask(budget, task,
					 task->state == STATE_BLOCKED ? FACTS_URGENT : FACTS_ROUTINE, now);
	facts_budget_serve(budget, now);
}

static void print_interval(struct top *top)
{
	SCOPED(free) char *text = NULL;
	size_t size = 0;
	FILE *out = open_memstream(&text, &size);

	if (out)
		(top->request.json ? top_render_json : top_render_text)(out, &top->view);
	top->write_error = !out || fclose(out) != 0 ? -ENOMEM : file_write(STDOUT_FILENO, text, size);
	top->is_done |= top->write_error < 0 || ++top->printed == top->request.count;
}

static void add_left_out(struct top *top)
{
	struct ledger all = { 0 }, news = { 0 };

	session_count_left_out(&top->session, &all);
	ledger_take_news(&all, LEFT_OUT_FIRST_OF_WINDOW, &top->seen, &news);
	ledger_merge(&top->shown.sums.own_ledger, &news);
}

static void end_interval(struct top *top, uint64_t now)
{
	ask_sleepers(top, now);
	intervals_group(&top->intervals, top->view.grouping);
	if (screen.is_paused && top->view.interval) {
		intervals_take(&top->intervals, now, &top->skipped);
		return;
	}
	top_rows_release(&top->view.rows);
	intervals_take(&top->intervals, now, &top->shown);
	add_left_out(top);
	top->view.interval = top->session.model.out_of_memory ? NULL : &top->shown;
	top->view.has_no_match = !programs_filter_matched_any(&top->session.capture.programs);
	top_view_update(&top->view);
	needs_drawing = true;
	if (!top->has_screen && top->view.interval)
		print_interval(top);
}

static void before_wait(void *context, struct session_wait *wait, struct pollfd *fds)
{
	const struct top *top = context;

	wait->pause_at = MIN(wait->pause_at, top->due);
	*fds = (struct pollfd){ .fd = top->has_screen ? STDIN_FILENO : -1, .events = POLLIN };
}

static void after_drain(void *context)
{
	struct top *top = context;
	uint64_t now = session_watermark(&top->session);

	if (now < top->due)
		return;
	end_interval(top, now);
	/* After Ctrl-Z or a reader that stalled, one long interval catches up. */
	top->due = MAX(now + top->request.interval, capture_now(&top->session.capture));
	top->is_exhausted = session_filter_is_exhausted(&top->session);
}

/* A new size comes as a signal and not on the descriptor, so every step looks for keys. */
static void serve(void *context, const struct pollfd *fds)
{
	struct top *top = context;
	unsigned requests = top->has_screen ? top_screen_read_keys(&screen) : 0;

	top->is_done |= requests & SCREEN_QUIT || fds->revents & (POLLHUP | POLLERR | POLLNVAL);
	if (signals_take_snapshot_request() || requests & SCREEN_SAVE) {
		flight_request_snapshot(&top->flight, UINT64_MAX, 0);
		snprintf(screen.notice, sizeof(screen.notice), "Saving.");
		needs_drawing = true;
	}
	if (requests)
		intervals_group(&top->intervals, top->view.grouping);
	saver_collect(&top->saver);
	if (top->has_screen && (needs_drawing || requests))
		top_screen_draw(&screen);
	needs_drawing = false;
}

static bool goes_on(void *context)
{
	const struct top *top = context;

	return !top->is_done && !top->is_exhausted && !signals_stop_requested();
}

static bool wants_screen(const struct top_request *request)
{
	const char *name = getenv("TERM");

	return !request->json && !request->count && isatty(STDIN_FILENO) && isatty(STDOUT_FILENO) && name &&
	       *name && strcmp(name, "dumb") != 0;
}

static int open_recorder(struct top *top, struct schedscope_error *err)
{
	const struct capture_flags *flags = &top->request.capture_flags;
	struct session *session = &top->session;
	struct flight_listener listener = { .log = { say, say, record_print_left_out },
					    .on_snapshot = saver_take_snapshot,
					    .context = &top->saver };
	/* The saver starts first, so that it does not write at the priority of the draining. */
	int rc = saver_start(&top->saver, err);

	if (rc < 0)
		return rc;
	process_raise_priority();
	process_raise_file_limit();
	if ((rc = flight_open(&top->flight, session, &flags->options, &flags->flight, listener, err)) < 0)
		return rc;
	intervals_begin(&top->intervals, &session->model, session_features(session),
			(struct intervals_options){ top->view.grouping, .is_exact = true,
						    .chooses = session_has_filter(session) ? is_chosen : NULL,
						    .context = session });
	session_add_hook(session, &(struct session_hook){ top, 1, before_wait, after_drain, serve });
	return 0;
}

static int start(struct top *top, struct schedscope_error *err)
{
	int rc = top->request.path ? output_check(top->request.path, err) : 0;

	if (top->has_screen)
		setlocale(LC_CTYPE, "");
	if (rc < 0 || (top->has_screen && (rc = curses_load(&screen.terminal.curses, err)) < 0) ||
	    (rc = open_recorder(top, err)) < 0)
		return rc;
	signals_install();
	if ((rc = flight_start(&top->flight, err)) < 0)
		return rc;
	top->view.start = session_watermark(&top->session);
	top->due = top->view.start + top->request.interval;
	intervals_start(&top->intervals, top->view.start);
	record_print_warnings(&top->session);
	process_announce_ready(top->request.capture_flags.ready_fd);
	if (top->has_screen && (rc = terminal_open(&screen.terminal, err)) == 0)
		top_screen_draw(&screen);
	return rc;
}

static int run(struct top *top)
{
	struct schedscope_error err;
	int rc = start(top, &err);

	if (rc == 0)
		rc = session_run(&top->session, goes_on, top, &err);
	terminal_close(&screen.terminal);
	if (rc == 0)
		rc = flight_stop(&top->flight, &err);
	saver_stop(&top->saver);
	/* A reader such as head ends the output by closing it. */
	if (rc == 0 && top->write_error < 0 && top->write_error != -EPIPE)
		rc = error_from_write(&err, -top->write_error, "the output");
	if (rc < 0)
		return rc == -EINVAL ? ui_usage_error("%s", err.message) : ui_fail(&err);
	if (top->is_exhausted)
		ui_say("Stopped, since all the tasks that -p and --tid chose have ended.");
	if (top->has_screen && top->saver.taken && !top->saver.failed)
		ui_say("Next: schedscope report why %s", words_for_shell(top->saver.path).text);
	return top->saver.failed ? EXIT_FAILURE : EXIT_SUCCESS;
}

int top_main(int argc, char **argv)
{
	struct top top = { 0 };
	const struct top_request *request = &top.request;
	int status = top_parse_flags(argc, argv, &top.request);

	if (status == COMMAND_PROCEED) {
		top.has_screen = wants_screen(request);
		top.view = (struct top_view){ .grouping = request->grouping,
					      .sort = request->sort,
					      .limit = (size_t)request->limit };
		top.saver = (struct saver){ .path = request->path ? request->path : TOP_TRACE_PATH,
					    .ledger = &top.session.model.ledger,
					    .open = output_open,
					    .on_saved = say_saved };
		screen.view = &top.view;
		status = run(&top);
		screen.view = NULL;
	}
	top_rows_release(&top.view.rows);
	interval_release(&top.shown);
	interval_release(&top.skipped);
	intervals_release(&top.intervals);
	flight_close(&top.flight);
	session_close(&top.session);
	event_flags_release(&top.request.capture_flags.event_flags);
	return status;
}
