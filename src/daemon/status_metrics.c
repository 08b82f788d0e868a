/* The status in Prometheus's text format: each field that names a metric, and the labelled series. */
#include <inttypes.h>

#include "base/text.h"
#include "daemon/cgroup_metrics.h"
#include "daemon/exposition.h"
#include "daemon/status_forms.h"

#define LEDGER "schedscope_left_out_total"
#define INFO "schedscope_info"

static void declare_field(FILE *out, const struct metric *metric)
{
	exposition_declare(out, metric->name, strstr(metric->name, "_total") ? "counter" : "gauge",
			   metric->help);
}

static void put_value(FILE *out, const char *before, const struct status_field *field)
{
	if (field->unit == STATUS_NS)
		exposition_seconds(out, before, field->value);
	else
		fprintf(out, "%s %" PRIu64 "\n", before, field->value);
}

/* Every trigger has the same fields. Their metrics are declared even if there is no trigger. */
static void write_triggers(FILE *out, const struct status *status)
{
	const struct status_fields first = status_describe_trigger(status, 0);

	for (size_t field = 0; first.items[field].key; field++) {
		const struct metric *metric = &first.items[field].metric;

		if (!metric->name)
			continue;
		declare_field(out, metric);
		for (size_t i = 0; i < status->options->trigger_count; i++) {
			const struct status_fields fields = status_describe_trigger(status, i);

			exposition_begin(out, metric->name, "trigger", status->options->triggers[i].spec);
			put_value(out, "}", &fields.items[field]);
		}
	}
}

static void write_files(FILE *out, const struct status *status)
{
	static const char *const kinds[SERIES_COUNT] = { "trace", "cpu", "offcpu", "snapshot" };

	exposition_declare(out, "schedscope_files_written_total", "counter",
			   "Finished files in the daemon's directory.");
	for (size_t i = 0; i < SERIES_COUNT; i++)
		fprintf(out, "schedscope_files_written_total{kind=\"%s\"} %" PRIu64 "\n", kinds[i],
			status->archive.files[i]);
}

static void write_ledger(FILE *out, const struct ledger *ledger)
{
	exposition_declare(out, LEDGER, "counter", "What each cap, threshold and failure has left out.");
	for (enum left_out row = 0; row < LEFT_OUT_COUNT; row++) {
		exposition_begin(out, LEDGER, "what", left_out_key(row));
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

static void write_info(FILE *out, const struct status *status)
{
	exposition_declare(out, INFO, "gauge", "Where the daemon runs, and where it keeps its files.");
	exposition_begin(out, INFO, "host", status->host);
	exposition_label(out, "directory", status->whole_directory);
	exposition_label(out, "version", SCHEDSCOPE_VERSION);
	fputs("} 1\n", out);
}

void status_write_metrics(const struct status *status, const struct cgroup_figures *cgroups, FILE *out)
{
	cgroup_metrics_write(cgroups, status->host, out);
	write_info(out, status);
	write_triggers(out, status);
	write_files(out, status);
	write_ledger(out, &status->left_out);
	write_fields(out, status);
}
