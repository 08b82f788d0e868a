#include "daemon/status.h"

#include "base/clock.h"
#include "base/machine.h"

#define NUMBER(name, in, number) .key = (name), .unit = STATUS_##in, .value = (number)
#define TEXT(name, string) .key = (name), .unit = STATUS_TEXT, .text = (string)
#define METRIC(group, name, help) .metric = { name, help, METRICS_##group }
#define UNLISTED .is_unlisted = true

static uint64_t resident_bytes(void)
{
	char line[128];
	const char *pages = strchrnul(machine_read_line("/proc/self/statm", line, sizeof(line)), ' ');

	return strtoull(pages, NULL, 10) * (uint64_t)sysconf(_SC_PAGESIZE);
}

struct status_fields status_describe(const struct status *status)
{
	const struct schedscope_capture_stats *capture = &status->capture;
	const struct archive_counts *archive = &status->archive;

	return (struct status_fields){ {
		{ TEXT("version", SCHEDSCOPE_VERSION) },
		{ NUMBER("pid", ID, (uint64_t)getpid()) },
		{ NUMBER("uptime_ns", NS, capture->duration_ns) },
		{ NUMBER("cpu_ns", NS, clock_ns(CLOCK_PROCESS_CPUTIME_ID)),
		  METRIC(PROCESS, "process_cpu_seconds_total", "The daemon's CPU time.") },
		{ NUMBER("resident_bytes", BYTES, resident_bytes()),
		  METRIC(PROCESS, "process_resident_memory_bytes",
			 "The daemon's memory, kernel rings included.") },
		{ NUMBER("window_ns", NS, status->options->window) },
		{ NUMBER("held_ns", NS, status->held_ns),
		  METRIC(WINDOW, "schedscope_window_seconds", "The time that a snapshot would cover.") },
		{ NUMBER("memory_bytes", BYTES, status->options->memory) },
		{ NUMBER("held_bytes", BYTES, status->held_bytes),
		  METRIC(WINDOW, "schedscope_window_bytes", "The memory that holds that time.") },
		{ NUMBER("switches", COUNT, capture->switches),
		  METRIC(RECORDING, "schedscope_switches_total", "Context switches recorded.") },
		{ NUMBER("events", COUNT, capture->events),
		  METRIC(RECORDING, "schedscope_events_total", "Events recorded, switches included.") },
		{ NUMBER("stacks", COUNT, capture->stacks) },
		{ NUMBER("switches_per_second", COUNT, status->switches_per_second) },
		{ NUMBER("events_per_second", COUNT, status->events_per_second) },
		{ NUMBER("bytes_per_second", BYTES, status->bytes_per_second) },
		{ NUMBER("lost_events", COUNT, capture->lost_events),
		  METRIC(RECORDING, "schedscope_lost_events_total", "Events dropped for want of room.") },
		{ NUMBER("lost_stacks", COUNT, capture->lost_stacks),
		  METRIC(RECORDING, "schedscope_lost_stacks_total", "Stacks dropped for want of room.") },
		{ NUMBER("app_events", COUNT, capture->app_events) },
		{ NUMBER("lost_app_events", COUNT, capture->lost_app_events),
		  METRIC(RECORDING, "schedscope_lost_app_events_total",
			 "Events that instrumented programs dropped.") },
		{ NUMBER("missed_switches", COUNT, capture->missed_switches),
		  METRIC(RECORDING, "schedscope_missed_switches_total",
			 "Switches that the kernel did not report.") },
		{ NUMBER("snapshots_sent", COUNT, status->snapshots_sent) },
		{ NUMBER("snapshots_written", COUNT, archive->files[SERIES_SNAPSHOT]) },
		{ NUMBER("traces_written", COUNT, archive->files[SERIES_TRACE]) },
		{ NUMBER("profiles_written", COUNT,
			 archive->files[SERIES_CPU] + archive->files[SERIES_OFF_CPU]) },
		{ NUMBER("write_errors", COUNT, archive->errors),
		  METRIC(RECORDING, "schedscope_write_errors_total",
			 "Writes to the directory that failed.") },
		{ NUMBER("write_failing", COUNT, archive->is_failing), UNLISTED,
		  METRIC(RECORDING, "schedscope_write_failing",
			 "1 if the last write to the directory failed.") },
		{ TEXT("write_error", archive->is_failing ? archive->last_error.message : NULL) },
		{ TEXT("past_write_error",
		       archive->errors && !archive->is_failing ? archive->last_error.message : NULL),
		  UNLISTED },
		{ TEXT("directory", status->directory) },
		{ TEXT("last_snapshot", archive->last_snapshot[0] ? archive->last_snapshot : NULL) },
	} };
}

struct status_fields status_describe_trigger(const struct status *status, size_t index)
{
	const struct trigger_tally *tally = &status->triggers[index];

	return (struct status_fields){ {
		{ TEXT("spec", status->options->triggers[index].spec) },
		{ NUMBER("fired", COUNT, tally->fired), METRIC(RECORDING, "schedscope_triggers_fired_total",
							       "Firings that were logged and saved.") },
		{ NUMBER("suppressed", COUNT, tally->suppressed),
		  METRIC(RECORDING, "schedscope_triggers_suppressed_total",
			 "Firings left out: in the cooldown, or past its 16 in a snapshot.") },
		{ NUMBER("worst_ns", NS, status->worst[index]) },
		{ TEXT("last", tally->fired ? tally->last.text : NULL) },
		{ NUMBER("last_unix_ms", WALL_TIME, tally->last_wall_time) },
	} };
}
