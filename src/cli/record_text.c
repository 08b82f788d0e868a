#include "cli/record_text.h"

#include "base/clock.h"
#include "base/units.h"
#include "cli/ui.h"
#include "event/trace_format.h"
#include "render/ledger_text.h"
#include "render/stack_text.h"
#include "session/stats.h"

static void print_stacks(const struct session *session, const struct schedscope_capture_stats *stats)
{
	struct stack_counts counts = { .all = stats->stacks };
	struct writer_stats trace = writer_stats(session->writer);

	for (enum stack_ending ending = 0; ending < ENDING_COUNT; ending++)
		counts.by_ending[ending] = trace.stacks[ending];
	ui_say("Stacks: %s.", stack_counts_line(&counts).text);
}

static void print_advice(const struct session *session, const struct schedscope_capture_stats *stats)
{
	unsigned long long larger =
		MIN(howmany(4 * stats->buffer_bytes, MIB), SCHEDSCOPE_CAPTURE_MAX_BUFFER / MIB);

	if (session_features(session) & FEATURE_ANY_STACKS)
		print_stacks(session, stats);
	if (stats->lost_stacks)
		ui_warn("lost %s stacks. Lower -F, raise --min-block, or try -b %lluM.",
			units_count(stats->lost_stacks).text, larger);
	if (stats->lost_app_events)
		ui_warn("instrumented programs dropped %s events. If their rings were full, raise the setting "
			"'buffer'; docs/limits.md has the other causes.",
			units_count(stats->lost_app_events).text);
	if (stats->missed_switches)
		ui_say("The kernel did not report %s of its switches; the time around them is drawn as [lost].",
		       units_count(stats->missed_switches).text);
	if (stats->size_limit_reached)
		ui_say("Stopped at the size limit.");
	if (stats->lost_switches)
		ui_warn("the gaps are drawn as [lost]. To avoid them, record again with -b %lluM.", larger);

	struct tracepoint_counts lost = session_lost_tracepoints(session);
	struct tracepoint_counts truncated = session_truncated_tracepoints(session);

	if (lost.total > session_skipped_tracepoints(session))
		ui_warn("lost %s. Narrow the events with --filter or -p, or try -b %lluM.", lost.largest,
			larger);
	else if (lost.total)
		ui_warn("lost %s, which fired while a BPF program ran. Recording fewer events makes that rarer.",
			lost.largest);
	if (truncated.total)
		ui_warn("too long to keep whole, and marked schedscope_truncated: %s.", truncated.largest);
	if (!programs_filter_matched_any(&session->capture.programs))
		ui_warn("no task was chosen; check --comm against 'ps -eLo comm', and --cgroup against its tasks.");
}

struct record_clocks record_read_clocks(void)
{
	return (struct record_clocks){ clock_ns(CLOCK_PROCESS_CPUTIME_ID), clock_ns(CLOCK_MONOTONIC) };
}

void record_print_closing(const struct session *session, const char *file, struct record_clocks start)
{
	struct schedscope_capture_stats stats = session_stats(session);
	struct record_clocks end = record_read_clocks();
	struct ledger ledger = { 0 };

	session_count_left_out(session, &ledger);
	ui_say("%s %s: %s, %u CPU%s, %s switches%s%s. Lost: %s. Recorder CPU: %.1f%%.",
	       file ? "Wrote" : "Recorded", file ? file : "in all", units_duration(stats.duration_ns).text,
	       stats.cpus, stats.cpus == 1 ? "" : "s", units_count(stats.switches).text, file ? ", " : "",
	       file ? units_size(stats.bytes_written).text : "",
	       ledger_summarize(&ledger, stats.lost_switches).text,
	       100 * (double)(end.cpu - start.cpu) / (double)(end.wall - start.wall));
	record_print_left_out(&ledger);
	print_advice(session, &stats);
}

void record_print_warnings(struct session *session)
{
	for (const char *warning; (warning = warnings_take(&session->capture.warnings));)
		ui_warn("%s", warning);
}

/* Only instrumented threads can fire a section's or a program's trigger, and we cannot count those. */
static void print_armed(const struct flight *flight, size_t index)
{
	const struct trigger *trigger = &flight->options->triggers[index];

	if (trigger->kind == TRIGGER_SECTION || trigger->kind == TRIGGER_APP) {
		ui_say("Armed %s.", trigger->spec);
		return;
	}

	size_t threads = trigger_engine_count_threads(&flight->engine, index);

	ui_say("Armed %s: %s thread%s%s.", trigger->spec, threads ? units_count(threads).text : "no",
	       threads > 1 ? "s match" : " matches", threads ? "" : " yet");
}

void record_print_triggers(const struct flight *flight)
{
	for (size_t i = 0; i < flight->options->trigger_count; i++) {
		const struct trigger *trigger = &flight->options->triggers[i];

		if (trigger->kind == TRIGGER_APP && !*trigger->subject)
			continue;
		if (trigger->threshold >= flight->options->window)
			ui_warn("a stall of '%s' is longer than the window, so its start will not be saved; raise --window",
				trigger->spec);
		print_armed(flight, i);
	}
}

void record_print_left_out(const struct ledger *ledger)
{
	ledger_text_print(ledger, ui_say);
}

struct log record_log(void)
{
	return (struct log){ ui_say, ui_warn, record_print_left_out };
}
