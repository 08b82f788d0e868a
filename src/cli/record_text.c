#include "cli/record_text.h"

#include <string.h>

#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/ui.h"
#include "event/trace_format.h"
#include "render/ledger_text.h"
#include "render/stack_text.h"
#include "session/live.h"

enum {
	EVENTS_NAMED = 5
};

/* Names the events with the largest counts. Returns the sum of all the counts. */
static uint64_t list_worst(const struct schedscope_capture *capture, bool truncated, char *list, size_t size)
{
	struct schedscope_capture_event_stats event = { .size = sizeof(event) };
	struct ranked {
		const char *name;
		uint64_t count;
	} worst[EVENTS_NAMED + 1] = { 0 };
	size_t affected = 0;
	uint64_t sum = 0;

	for (size_t i = 0; schedscope_capture_get_event_stats(capture, i, &event) == 0; i++) {
		struct ranked entry = { event.name, truncated ? event.truncated : event.lost };
		size_t place = EVENTS_NAMED;

		affected += entry.count > 0;
		sum += entry.count;
		for (; place && worst[place - 1].count < entry.count; place--)
			worst[place] = worst[place - 1];
		worst[place] = entry;
	}
	*list = '\0';
	for (size_t i = 0; i < MIN(affected, EVENTS_NAMED); i++)
		text_append(list, size, "%s%s of %s", i ? ", " : "", units_count(worst[i].count).text,
			    worst[i].name);
	if (affected > EVENTS_NAMED)
		text_append(list, size, ", and fewer of %zu more", affected - EVENTS_NAMED);
	return sum;
}

static void print_stacks(const struct schedscope_capture *capture,
			 const struct schedscope_capture_stats *stats)
{
	struct stack_counts counts = { .all = stats->stacks };

	for (enum stack_ending ending = 0; ending < ENDING_COUNT; ending++)
		counts.by_ending[ending] = capture_stacks_ending(capture, ending);
	ui_say("Stacks: %s.", stack_counts_line(&counts).text);
}

static void print_advice(const struct schedscope_capture *capture,
			 const struct schedscope_capture_stats *stats)
{
	unsigned long long larger =
		MIN(howmany(4 * stats->buffer_bytes, MIB), SCHEDSCOPE_CAPTURE_MAX_BUFFER / MIB);
	char list[1024];

	if (capture_features(capture) & FEATURE_ANY_STACKS)
		print_stacks(capture, stats);
	if (stats->lost_stacks)
		ui_warn("lost %s stacks. Lower -F, raise --min-block, or try -b %lluM.",
			units_count(stats->lost_stacks).text, larger);
	if (stats->lost_app_events)
		ui_warn("instrumented programs dropped %s events. Give their profiler a larger buffer.",
			units_count(stats->lost_app_events).text);
	if (stats->missed_switches)
		ui_say("The kernel did not report %s of its switches; the time around them is drawn as [lost].",
		       units_count(stats->missed_switches).text);
	if (stats->size_limit_reached)
		ui_say("Stopped at the size limit.");
	if (stats->lost_switches)
		ui_warn("the gaps are drawn as [lost]. To avoid them, record again with -b %lluM.", larger);

	uint64_t lost = list_worst(capture, false, list, sizeof(list));

	if (lost > capture_skipped_tracepoints(capture))
		ui_warn("lost %s. Narrow the events with --filter or -p, or try -b %lluM.", list, larger);
	else if (lost)
		ui_warn("lost %s, which fired while a BPF program ran. Recording fewer events makes that rarer.",
			list);
	if (list_worst(capture, true, list, sizeof(list)))
		ui_warn("too long to keep whole, and marked schedscope_truncated: %s.", list);
	if (!capture_chose_any_task(capture))
		ui_warn("no task was chosen; check --comm against 'ps -eLo comm', and --cgroup against its tasks.");
}

struct record_clocks record_read_clocks(void)
{
	return (struct record_clocks){ clock_ns(CLOCK_PROCESS_CPUTIME_ID), clock_ns(CLOCK_MONOTONIC) };
}

void record_print_closing(struct schedscope_capture *capture, const char *file, struct record_clocks start)
{
	struct schedscope_capture_stats stats = { .size = sizeof(stats) };
	const struct ledger *all = &capture_model(capture)->ledger;
	struct record_clocks end = record_read_clocks();
	struct ledger ledger = { 0 };

	/* The model hears a little more than a file that stopped at its size limit holds. */
	schedscope_capture_get_stats(capture, &stats);
	ledger_add(&ledger, LEFT_OUT_EVENTS, stats.lost_events);
	ledger_add(&ledger, LEFT_OUT_STACKS, stats.lost_stacks);
	ledger_add(&ledger, LEFT_OUT_APP_EVENTS, stats.lost_app_events);
	for (enum left_out row = LEFT_OUT_OTHER; row < LEFT_OUT_COUNT; row++)
		ledger_add(&ledger, row, ledger_get(all, row));
	ui_say("%s %s: %s, %u CPU%s, %s switches%s%s. Lost: %s. Recorder CPU: %.1f%%.",
	       file ? "Wrote" : "Recorded", file ? file : "in all", units_duration(stats.duration_ns).text,
	       stats.cpus, stats.cpus == 1 ? "" : "s", units_count(stats.switches).text, file ? ", " : "",
	       file ? units_size(stats.bytes_written).text : "",
	       ledger_summarize(&ledger, stats.lost_switches).text,
	       100 * (double)(end.cpu - start.cpu) / (double)(end.wall - start.wall));
	record_print_left_out(&ledger);
	print_advice(capture, &stats);
}

void record_print_warnings(const struct schedscope_capture *capture)
{
	const char *warning;

	for (size_t i = 0; (warning = schedscope_capture_warning(capture, i)); i++)
		ui_warn("%s", warning);
}

void record_print_triggers(const struct flight *flight)
{
	for (size_t i = 0; i < flight->options->trigger_count; i++) {
		size_t threads = trigger_engine_count_threads(&flight->engine, i);

		if (flight->options->triggers[i].kind == TRIGGER_APP &&
		    !*flight->options->triggers[i].subject)
			continue;
		if (flight->options->triggers[i].threshold >= flight->options->window)
			ui_warn("a stall of '%s' is longer than the window, so its start will not be saved; raise --window",
				flight->options->triggers[i].spec);
		ui_say("Armed %s: %s thread%s%s.", flight->options->triggers[i].spec,
		       threads ? units_count(threads).text : "no", threads > 1 ? "s match" : " matches",
		       threads ? "" : " yet");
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
