/* The status in Prometheus's text format: each field that names a metric, and the labelled series. */
#include <inttypes.h>

#include "base/clock.h"
#include "base/text.h"
#include "daemon/status_forms.h"

#define LATENCY "schedscope_runqueue_latency_seconds"
#define LEDGER "schedscope_left_out_total"
#define THROTTLED "schedscope_throttled_seconds_total"

static void declare(FILE *out, const char *name, const char *type, const char *help)
{
	fprintf(out, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
}

/* The braces are left open for more labels. `value` must have no control characters. */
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

static void declare_field(FILE *out, const struct metric *metric)
{
	declare(out, metric->name, strstr(metric->name, "_total") ? "counter" : "gauge", metric->help);
}

static void put_value(FILE *out, const char *before, const struct status_field *field)
{
	if (field->unit == STATUS_NS)
		put_seconds(out, before, field->value);
	else
		fprintf(out, "%s %" PRIu64 "\n", before, field->value);
}

/* Every trigger has the same fields. Their metrics are declared even if there is no trigger. */
static void write_triggers(FILE *out, const struct status *status)
{
	const struct status_fields first = status_describe_trigger(status, 0);
	char spec[4 * TRIGGER_TEXT_SIZE];

	for (size_t field = 0; first.items[field].key; field++) {
		const struct metric *metric = &first.items[field].metric;

		if (!metric->name)
			continue;
		declare_field(out, metric);
		for (size_t i = 0; i < status->options->trigger_count; i++) {
			const struct status_fields fields = status_describe_trigger(status, i);

			begin_sample(out, metric->name, "trigger",
				     text_escape(status->options->triggers[i].spec, spec, sizeof(spec)));
			put_value(out, "}", &fields.items[field]);
		}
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

static void write_fields(FILE *out, const struct status *status)
{
	const struct status_fields fields = status_describe(status);

	for (enum metric_group group = 0; group < METRIC_GROUP_COUNT; group++) {
		for (const struct status_field *field = fields.items; field->key; field++) {
			if (field->metric.name && field->metric.group == group) {
				declare_field(out, &field->metric);
				put_value(out, field->metric.name, field);
			}
		}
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
	write_triggers(out, status);
	write_files(out, status);
	write_ledger(out, &status->left_out);
	write_fields(out, status);
}
