/* Opens a file, finds the recording in it, and reads until its start is known. */
#include <fcntl.h>
#include <sys/stat.h>

#include "base/units.h"
#include "input/reader_state.h"

static int check_for_events(struct reader *reader, struct schedscope_error *err)
{
	const struct trace_info *info = &reader->translator.info;

	if (reader->at_end && reader->options.machine >= MAX(info->machines, 1))
		return error_set(err, -ENOENT, "%s has no machine %u; its machines are numbered 0 to %u",
				 reader->name, reader->options.machine, MAX(info->machines, 1) - 1);
	if (!reader->at_end || info->has_switches || info->machine.features & FEATURE_NO_SCHEDULER)
		return 0;
	if (info->truncated)
		return error_set(err, -ENODATA, "%s is cut short before its first %s", reader->name,
				 reader->format ? "switch" : "event, or is not a Perfetto trace");
	return error_set(
		err, -ENODATA, "%s has no scheduler events; %s, or use 'schedscope record'", reader->name,
		reader->format ? reader->format->remedy : "record sched/sched_switch and sched/sched_waking");
}

static int find_start(struct reader *reader, struct schedscope_error *err)
{
	struct translator *translator = &reader->translator;
	struct trace_info *info = &translator->info;
	int rc = 0;

	while (rc == 0 && !reader->safe_until && translator->held_bytes <= translate_held_limit(translator))
		rc = reader_read_more(reader, err);
	if (rc == 0 && translator->last_sample && !info->has_switches) {
		info->machine.features = FEATURE_NO_SCHEDULER | FEATURE_CPU_STACKS;
		translator->earliest = MAX(translator->first_sample - 1, 1);
		translator->latest = MAX(translator->latest, translator->last_sample);
	}
	if (rc < 0 || (rc = check_for_events(reader, err)) < 0 || info->format_version)
		return rc;
	if (!translator->earliest && !reader->safe_until)
		return error_set(err, -EFBIG,
				 "%s has more than the limit of %s of events before its first ftrace event",
				 reader->name, units_size(translate_held_limit(translator)).text);
	info->start = reader->format ? import_settle_start(&reader->import, reader->at_end)
				     : coverage_settle_start(translator);
	return 0;
}

static void release_recording(struct reader *reader)
{
	if (reader->format_state)
		reader->format->release(reader->format_state);
	free(reader->format_state);
	import_release(&reader->import);
	unpacker_release(&reader->unpacker);
	importer_release(&reader->importer);
	translator_release(&reader->translator);
	memset(&reader->format, 0, sizeof(*reader) - offsetof(struct reader, format));
}

/* Opens the file's recording, or the next member of its archive. Returns 1 if none is left. */
static int open_recording(struct reader *reader, struct schedscope_error *err)
{
	struct translator *translator = &reader->translator;
	int rc;

	do
		rc = unwrap_next(&reader->wrapping, &reader->input, &reader->format, err);
	while (reader->wrapping.member[0] && reader->wrapping.tries < reader->options.vetting.tries);
	snprintf(reader->member_name, sizeof(reader->member_name), "%s in %s", reader->wrapping.member,
		 reader->path_name);
	reader->name = reader->wrapping.member[0] ? reader->member_name : reader->path_name;
	if (rc)
		return rc < 0 ? reader_name_the_file(reader, rc, err) : rc;
	translator->model = reader->model;
	translator->skip_tracepoints = reader->options.skip_tracepoints;
	translator->skip_stacks = reader->options.skip_stacks;
	translator->skip_cmdlines = reader->options.skip_cmdlines;
	translator->shift = reader->options.shift;
	translator->late_names = (struct late_names){ .fd = reader->input.fd,
						      .tries = reader->wrapping.tries,
						      .shift = translator->shift };
	if (reader->options.vetting.tries == reader->wrapping.tries)
		translator->info.vetting = reader->options.vetting;
	translator->info.vetting.tries = reader->wrapping.tries;
	translator->info.needs_conversion = reader->format || !reader->wrapping.is_plain;
	reader->importer.translator = reader->import.translator = translator;
	reader->unpacker.input = reader->import.input = &reader->input;
	if (!reader->format)
		return find_start(reader, err);
	translator->info.machines = 1;
	import_set_release(&reader->import, "");
	if (!(reader->format_state = calloc(1, reader->format->state_size)))
		return error_no_memory(err);
	if ((rc = reader->format->open(reader->format_state, &reader->import, err)) < 0)
		return reader_name_the_file(reader, rc, err);
	if (reader->options.machine)
		reader->at_end = true;
	return reader->at_end ? check_for_events(reader, err) : find_start(reader, err);
}

/* Of an archive's members, the first that can be read is taken. Failing that, the first real fault is told.
 */
static int open_first_recording(struct reader *reader, struct schedscope_error *err)
{
	struct schedscope_error fault = { 0 }, latest = { 0 };
	int fault_code = 0, rc;

	while ((rc = open_recording(reader, &latest)) < 0) {
		bool is_last = !reader->wrapping.member[0] || reader->translator.info.has_switches;

		if (is_last || (!fault_code && rc != -ENOEXEC)) {
			fault = latest;
			fault_code = rc;
		}
		if (is_last)
			break;
		release_recording(reader);
	}
	if (rc && fault_code)
		return error_set(err, fault_code, "%s", fault.message);
	if (rc)
		return error_set(err, -ENODATA, "%s is an archive that %s", reader->path_name,
				 reader->input.layer->cut_short ? "is cut short before any recording"
								: "holds no recording");
	return 0;
}

int reader_open(const char *path, struct model *model, const struct reader_options *options,
		struct reader **out, struct schedscope_error *err)
{
	SCOPED(reader_close) struct reader *reader = calloc(1, sizeof(*reader));
	bool is_stdin = strcmp(path, "-") == 0;
	struct stat status;

	if (!reader)
		return error_no_memory(err);
	reader->path_name = is_stdin ? "standard input" : path;
	reader->options = *options;
	reader->model = model;
	reader->earlier_tasks = model->tasks.added;
	if (options->copy_fd)
		lseek(options->copy_fd, 0, SEEK_SET);
	reader->input.fd = is_stdin || options->copy_fd ? fcntl(options->copy_fd, F_DUPFD_CLOEXEC, 0)
							: open(path, O_RDONLY | O_CLOEXEC);
	if (reader->input.fd < 0 && errno == EACCES)
		return error_set(err, -EACCES,
				 "cannot open %s: permission denied; traces are private to their owner, so "
				 "chown it or use sudo",
				 path);
	if (reader->input.fd < 0)
		return error_from_errno(err, errno, "cannot open %s", path);
	if (fstat(reader->input.fd, &status) == 0 && S_ISREG(status.st_mode))
		reader->file_size = (uint64_t)status.st_size;

	int rc = open_first_recording(reader, err);

	if (rc == 0)
		*out = MOVE(reader);
	return rc;
}

void reader_close(struct reader *reader)
{
	if (!reader)
		return;
	release_recording(reader);
	close_scoped(&reader->input.fd);
	input_release(&reader->input);
	free(reader);
}
