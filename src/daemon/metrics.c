/* Prometheus's text format. */
#include <inttypes.h>

#include "base/clock.h"
#include "base/text.h"
#include "daemon/status.h"

#define LATENCY "schedscope_runqueue_latency_seconds"
#define LEDGER "schedscope_left_out_total"
#define THROTTLED "schedscope_throttled_seconds_total"

static void declare(FILE *out, const char *name, const char *type, const char *help)
{
	fprintf(out, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
}

/* Leaves the braces open. `value` has no control characters. */
static void begin_sample(FILE *out, const char *name, const char *label, const char *value)
{
	fprintf(out, "%s{%s=\"", name, label);
	for (; *value; value++) {
		if (*value == '\\' || *value == '"')
			fputc('\\', out);
		fputc(*value, out);
	}
	fputc('"', out);
}

static void put_seconds(FILE *out, const char *before, uint64_t ns)
{
	fprintf(out, "%s %" PRIu64 ".%09" PRIu64 "\n", before, ns / NS_PER_S, ns % NS_PER_S);
}

static void write_histogram(FILE *out, const struct cgroup_series *series)
{
	uint64_t count = 0;

	for (size_t i = 0; i <= LATENCY_BUCKETS; i++) {
		count += series->waits[i];
		begin_sample(out, LATENCY "_bucket", "cgroup", series->label);
		if (i < LATENCY_BUCKETS)
			fprintf(out, ",le=\"%g\"} %" PRIu64 "\n", (double)latency_bounds[i] / NS_PER_S,
				count);
		else
			fprintf(out, ",le=\"+Inf\"} %" PRIu64 "\n", count);
	}
	begin_sample(out, LATENCY "_sum", "cgroup", series->label);
	put_seconds(out, "}", series->wait_ns);
	begin_sample(out, LATENCY "_count", "cgroup", series->label);
	fprintf(out, "} %" PRIu64 "\n", count);
}

static void write_triggers(FILE *out, const struct status *status, const char *name, bool fired)
{
	char spec[4 * TRIGGER_TEXT_SIZE];

	for (size_t i = 0; i < status->options->trigger_count; i++) {
		begin_sample(out, name, "trigger",
			     text_escape(status->options->triggers[i].spec, spec, sizeof(spec)));
		fprintf(out, "} %" PRIu64 "\n",
			fired ? status->triggers[i].fired : status->triggers[i].suppressed);
	}
}

static void write_files(FILE *out, const struct status *status)
{
	static const char *const kinds[SERIES_COUNT] = { "trace", "cpu", "offcpu", "snapshot" };

	declare(out, "schedscope_files_written_total", "counter",
		"Finished files in the daemon's directory.");
	for (size_t i = 0; i < SERIES_COUNT; i++)
		fprintf(out, "schedscope_files_written_total{kind=\"%s\"} %" PRIu64 "\n", kinds[i],
			status->archive.files[i]);
}

static void write_ledger(FILE *out, const struct ledger *ledger)
{
	declare(out, LEDGER, "counter", "What each cap, threshold and failure has left out.");
	for (enum left_out row = 0; row < LEFT_OUT_COUNT; row++) {
		begin_sample(out, LEDGER, "what", left_out_key(row));
		fprintf(out, "} %" PRIu64 "\n", ledger_get(ledger, row));
	}
}

static void write_unlabelled(FILE *out, const struct status *status)
{
	struct usage usage = usage_read();
	const struct {
		const char *name;
		uint64_t value;
		const char *help;
	} metrics[] = {
		{ "schedscope_switches_total", status->capture.switches, "Context switches recorded." },
		{ "schedscope_events_total", status->capture.events, "Events recorded, switches included." },
		{ "schedscope_lost_events_total", status->capture.lost_events,
		  "Events dropped for want of room." },
		{ "schedscope_lost_stacks_total", status->capture.lost_stacks,
		  "Stacks dropped for want of room." },
		{ "schedscope_lost_app_events_total", status->capture.lost_app_events,
		  "Events that instrumented programs dropped." },
		{ "schedscope_missed_switches_total", status->capture.missed_switches,
		  "Switches that the kernel did not report." },
		{ "schedscope_write_errors_total", status->archive.errors,
		  "Writes to the directory that failed." },
		{ "schedscope_write_failing", status->archive.is_failing,
		  "1 if the last write to the directory failed." },
		{ "schedscope_window_seconds", status->held_ns, "The time that a snapshot would cover." },
		{ "schedscope_window_bytes", status->held_bytes, "The memory that holds that time." },
		{ "process_cpu_seconds_total", usage.cpu_ns, "The daemon's CPU time." },
		{ "process_resident_memory_bytes", usage.resident_bytes,
		  "The daemon's memory, kernel rings included." },
	};

	for (size_t i = 0; i < ARRAY_SIZE(metrics); i++) {
		declare(out, metrics[i].name, strstr(metrics[i].name, "_total") ? "counter" : "gauge",
			metrics[i].help);
		if (strstr(metrics[i].name, "_seconds"))
			put_seconds(out, metrics[i].name, metrics[i].value);
		else
			fprintf(out, "%s %" PRIu64 "\n", metrics[i].name, metrics[i].value);
	}
}

void status_write_metrics(const struct status *status, const struct cgroup_series *cgroups, size_t count,
			  FILE *out)
{
	declare(out, LATENCY, "histogram", "Waits for a CPU, after a wakeup or a preemption.");
	for (size_t i = 0; i < count; i++)
		write_histogram(out, &cgroups[i]);
	declare(out, THROTTLED, "counter",
		"The part of those waits that a CPU quota caused, summed over threads.");
	for (size_t i = 0; i < count; i++) {
		begin_sample(out, THROTTLED, "cgroup", cgroups[i].label);
		put_seconds(out, "}", cgroups[i].throttled_ns);
	}
	declare(out, "schedscope_triggers_fired_total", "counter", "Firings that were logged and saved.");
	write_triggers(out, status, "schedscope_triggers_fired_total", true);
	declare(out, "schedscope_triggers_suppressed_total", "counter",
		"Firings left out: in the cooldown, or past its 16 in a snapshot.");
	write_triggers(out, status, "schedscope_triggers_suppressed_total", false);
	write_files(out, status);
	write_ledger(out, &status->left_out);
	write_unlabelled(out, status);
}
