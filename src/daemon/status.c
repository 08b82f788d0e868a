#include "daemon/status.h"

#include "base/clock.h"
#include "base/json.h"
#include "base/machine.h"
#include "base/text.h"
#include "base/units.h"

struct usage usage_read(void)
{
	char line[128];
	const char *resident = strchrnul(machine_read_line("/proc/self/statm", line, sizeof(line)), ' ');

	return (struct usage){ clock_ns(CLOCK_PROCESS_CPUTIME_ID),
			       strtoull(resident, NULL, 10) * (uint64_t)sysconf(_SC_PAGESIZE) };
}

PRINTF_LIKE(3) static void write_row(FILE *out, const char *heading, const char *format, ...)
{
	char line[TEXT_LINE_SIZE];

	TEXT_FORMAT(line, format);
	fprintf(out, "%-9s %s\n", heading, line);
}

static void write_trigger(const struct status *status, size_t index, FILE *out)
{
	const struct trigger_tally *tally = &status->triggers[index];

	write_row(out, "Trigger", "%s: %s fired, %s suppressed%s%s", status->options->triggers[index].spec,
		  units_count(tally->fired).text, units_count(tally->suppressed).text,
		  status->worst[index] ? ", worst " : "",
		  status->worst[index] ? units_duration(status->worst[index]).text : "");
	if (tally->fired)
		write_row(out, "", "last at %s: %s", units_wall_time(tally->last_wall_time).text,
			  tally->last.text);
}

void status_write_text(const struct status *status, FILE *out)
{
	const struct schedscope_capture_stats *capture = &status->capture;
	const uint64_t *files = status->archive.files;
	struct usage usage = usage_read();

	write_row(out, "Daemon", "pid %d, recording for %s, with %s of CPU time and %s of memory", getpid(),
		  units_duration(capture->duration_ns).text, units_duration(usage.cpu_ns).text,
		  units_size(usage.resident_bytes).text);
	write_row(out, "Window", "%s held of %s, in %s of %s", units_duration(status->held_ns).text,
		  units_duration(status->options->window).text, units_size(status->held_bytes).text,
		  units_size(status->options->memory).text);
	write_row(out, "Rates", "%s switches, %s events and %s a second",
		  units_count(status->switches_per_second).text, units_count(status->events_per_second).text,
		  units_size(status->bytes_per_second).text);
	write_row(out, "Lost", "%s events and %s stacks; the kernel did not report %s switches",
		  units_count(capture->lost_events).text, units_count(capture->lost_stacks).text,
		  units_count(capture->missed_switches).text);
	for (enum left_out row = LEFT_OUT_APP_EVENTS; row < LEFT_OUT_COUNT; row++)
		if (ledger_get(&status->left_out, row))
			write_row(out, "Left out", "%s: %s", left_out_text(row),
				  units_count(ledger_get(&status->left_out, row)).text);
	write_row(out, "Written", "snapshots: %s, traces: %s, profiles: %s, in %s",
		  units_count(files[SERIES_SNAPSHOT]).text, units_count(files[SERIES_TRACE]).text,
		  units_count(files[SERIES_CPU] + files[SERIES_OFF_CPU]).text, status->directory);
	if (status->archive.last_snapshot[0])
		write_row(out, "", "the last snapshot is %s", status->archive.last_snapshot);
	if (status->archive.errors)
		write_row(out, status->archive.is_failing ? "Failing" : "Recovered",
			  "%s writes failed; the last: %s", units_count(status->archive.errors).text,
			  status->archive.last_error.message);
	for (size_t i = 0; i < status->options->trigger_count; i++)
		write_trigger(status, i, out);
}

static void json_triggers(const struct status *status, struct json *json)
{
	json_begin_array(json, "triggers");
	for (size_t i = 0; i < status->options->trigger_count; i++) {
		const struct trigger_tally *tally = &status->triggers[i];

		json_begin_object(json, NULL);
		json_string(json, "spec", status->options->triggers[i].spec);
		json_uint(json, "fired", tally->fired);
		json_uint(json, "suppressed", tally->suppressed);
		json_uint(json, "worst_ns", status->worst[i]);
		json_string(json, "last", tally->fired ? tally->last.text : NULL);
		json_uint(json, "last_unix_ms", tally->last_wall_time / NS_PER_MS);
		json_end_object(json);
	}
	json_end_array(json);
}

void status_write_json(const struct status *status, FILE *out)
{
	const struct archive_counts *archive = &status->archive;
	struct usage usage = usage_read();
	struct json json = { .out = out };
	const struct {
		const char *key;
		uint64_t value;
	} numbers[] = {
		{ "pid", (uint64_t)getpid() },
		{ "uptime_ns", status->capture.duration_ns },
		{ "cpu_ns", usage.cpu_ns },
		{ "resident_bytes", usage.resident_bytes },
		{ "window_ns", status->options->window },
		{ "held_ns", status->held_ns },
		{ "memory_bytes", status->options->memory },
		{ "held_bytes", status->held_bytes },
		{ "switches", status->capture.switches },
		{ "events", status->capture.events },
		{ "stacks", status->capture.stacks },
		{ "switches_per_second", status->switches_per_second },
		{ "events_per_second", status->events_per_second },
		{ "bytes_per_second", status->bytes_per_second },
		{ "lost_events", status->capture.lost_events },
		{ "lost_stacks", status->capture.lost_stacks },
		{ "app_events", status->capture.app_events },
		{ "lost_app_events", status->capture.lost_app_events },
		{ "missed_switches", status->capture.missed_switches },
		{ "snapshots_sent", status->snapshots_sent },
		{ "snapshots_written", archive->files[SERIES_SNAPSHOT] },
		{ "traces_written", archive->files[SERIES_TRACE] },
		{ "profiles_written", archive->files[SERIES_CPU] + archive->files[SERIES_OFF_CPU] },
		{ "write_errors", archive->errors },
	};

	json_begin_object(&json, NULL);
	json_string(&json, "version", SCHEDSCOPE_VERSION);
	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
		json_uint(&json, numbers[i].key, numbers[i].value);
	json_string(&json, "write_error", archive->is_failing ? archive->last_error.message : NULL);
	json_string(&json, "directory", status->directory);
	json_string(&json, "last_snapshot", archive->last_snapshot[0] ? archive->last_snapshot : NULL);
	ledger_write_json(&status->left_out, &json);
	json_triggers(status, &json);
	json_end_object(&json);
	fputc('\n', out);
}
