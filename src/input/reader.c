#include "input/reader.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/units.h"
#include "input/importer.h"
#include "input/translator.h"
#include "input/unpacker.h"
#include "input/unwrap.h"

/*
 * Other collectors do not say how far a trace is complete. Every so many events we release what all
 * CPUs have passed; if one stays silent until the limit is held, the older half goes regardless.
 */
enum {
	EVENTS_PER_RELEASE = 1 << 17,
	MAX_MACHINES = 256,
	/* Reports keep something of every thread. In a real trace each takes several bytes, however
	 * compressed. */
	THREADS_BEYOND_BYTES = 1 << 17,
	PACKETS_PER_PROGRESS = 16
};

struct reader {
	const char *path_name;
	const char *name; /* In an archive, it includes the member's. */
	char member_name[256];
	struct reader_options options;
	struct model *model;
	struct input input;
	struct wrapping wrapping;
	uint64_t file_size;
	uint64_t earlier_tasks; /* How many tasks the model got from other files. */

	/* The rest starts anew for each member of an archive. */
	const struct import_format *format; /* NULL for a Perfetto trace. */
	void *format_state;
	struct import import;
	struct unpacker unpacker;
	struct translator translator;
	struct importer importer;
	uint64_t packets;
	uint32_t machine_ids[MAX_MACHINES];
	bool at_end;
	uint64_t safe_until; /* No earlier event is expected any more. */
	uint64_t released_until;
	uint64_t fed_until; /* The latest event that has been fed. */
	uint64_t pushed_at_last_release;
};

/* The unpacker's messages lack their subject. */
static int name_the_file(const struct reader *reader, int rc, struct schedscope_error *err)
{
	if (!err || rc == -ENOMEM)
		return rc;

	struct schedscope_error rest = *err;

	return error_set(err, rc, "%s %s", reader->name, rest.message);
}

/* Returns MAX_MACHINES for one beyond the limit. */
static uint32_t machine_index(struct reader *reader, uint32_t id)
{
	uint32_t *count = &reader->translator.info.machines, index = 0;

	while (index < *count && reader->machine_ids[index] != id)
		index++;
	if (index == *count && index < MAX_MACHINES)
		reader->machine_ids[(*count)++] = id;
	return index;
}

static uint64_t time_all_cpus_have_passed(const struct translator *translator)
{
	uint64_t time = translator->latest;
	uint32_t seen = 0;

	for (size_t cpu = 0; cpu < TRACE_MAX_CPUS; cpu++) {
		if (translator->cpus[cpu].latest) {
			time = MIN(time, translator->cpus[cpu].latest - 1);
			seen++;
		}
	}
	return seen < translator->info.machine.cpus ? 0 : time;
}

static void advance_safe_time(struct reader *reader)
{
	const struct translator *translator = &reader->translator;
	uint64_t safe = MAX(reader->safe_until, translator->complete_until);

	if (translator->pushed - reader->pushed_at_last_release >= EVENTS_PER_RELEASE &&
	    !translator->info.format_version && translator->info.has_switches &&
	    !(reader->format && reader->format->promises)) {
		reader->pushed_at_last_release = translator->pushed;
		safe = MAX(safe, time_all_cpus_have_passed(translator));
	}
	reader->safe_until = safe;
}

/* A stray time far ahead must not make all that follows late, so the bundles' time is used up first. */
static void give_up_older_half(struct reader *reader)
{
	const struct translator *translator = &reader->translator;
	uint64_t oldest = MAX(reader->safe_until, translator->earliest);
	uint64_t newest = MAX(translator->latest > oldest ? translator->latest : translator->newest, oldest);

	reader->safe_until = newest - (newest - oldest) / 2;
}

static void reach_end(struct reader *reader)
{
	struct translator *translator = &reader->translator;
	struct trace_info *info = &translator->info;

	reader->at_end = true;
	reader->safe_until = UINT64_MAX;
	info->truncated |= reader->unpacker.truncated || (info->format_version && !translator->closed);
	info->end = MAX(translator->complete_until, translator->latest);
	if (!info->has_switches)
		info->end = MAX(info->end, translator->last_sample);
	/* Part of a chunk can hold one CPU's events and not another's. */
	if (info->format_version && translator->complete_until && info->truncated)
		info->end = translator->complete_until;
	coverage_finish(translator);
	if (reader->wrapping.archive &&
	    (info->has_switches || translator->last_sample || info->format_version))
		translator->left_out[LEFT_OUT_OTHER_MEMBERS] +=
			unwrap_count_rest(&reader->wrapping, &reader->input);
	translate_flush_left_out(translator);
}

/* Returns 1 after the last packet. */
static int read_packet(struct reader *reader, struct schedscope_error *err)
{
	struct translator *translator = &reader->translator;
	const Pb__TracePacket *packet;
	int rc = unpacker_next(&reader->unpacker, &packet, err);

	translator->info.needs_conversion |= reader->unpacker.zstd != NULL;
	if (rc < 0 || !packet)
		return rc < 0 ? rc : 1;

	uint32_t machine = machine_index(reader, packet->machine_id);

	if (machine == MAX_MACHINES)
		return error_set(err, -EFBIG, "holds more than the limit of %d machines", MAX_MACHINES);
	if (machine == reader->options.machine)
		translate_packet(translator, packet);
	return translator->damage && !translator->excess
		       ? unpacker_corrupt(&reader->unpacker, translator->damage, err)
		       : 0;
}

static int read_more(struct reader *reader, struct schedscope_error *err)
{
	struct translator *translator = &reader->translator;
	const struct import *import = &reader->import;
	int rc = reader->format ? reader->format->read(reader->format_state, err) : read_packet(reader, err);

	if (rc < 0)
		return name_the_file(reader, rc, err);
	if (reader->format)
		translate_take_stock(translator);
	if (rc > 0)
		reach_end(reader);

	uint64_t done = import->bytes_total ? import->bytes_done : reader->input.bytes_read;

	if (reader->model->tasks.added - reader->earlier_tasks > THREADS_BEYOND_BYTES + done)
		translator->excess = "more threads than a trace of its size can have";
	if (translator->excess)
		return error_set(err, -EFBIG, "%s has %s, at byte %" PRIu64 "; it is probably corrupt",
				 reader->name, translator->excess,
				 reader->format ? MAX(done, reader->input.offset)
						: reader->unpacker.packet_offset);
	if (translator->info.format_version > TRACE_FORMAT_VERSION)
		return error_set(err, -EPROTO, "%s was written by a later schedscope; upgrade this one",
				 reader->name);
	if (translator->sorter.out_of_memory || reader->model->out_of_memory)
		return error_no_memory(err);
	if (reader->options.on_progress && ++reader->packets % PACKETS_PER_PROGRESS == 0)
		reader->options.on_progress(reader->options.context, done,
					    import->bytes_total ? import->bytes_total : reader->file_size);
	advance_safe_time(reader);
	return 0;
}

/* Our own events need no more than their stacks' frames. */
static void feed_own(struct reader *reader, const struct event *const *events, size_t count)
{
	size_t first = 0;

	for (size_t i = 0; i < count; i++) {
		reader->translator.held_bytes -= event_bytes(events[i]);
		if (events[i]->kind != EVENT_STACK)
			continue;

		struct event whole = *events[i];

		model_consume(reader->model, events + first, i - first);
		first = i + 1;
		if (translate_expand_stack(&reader->translator, &whole))
			model_consume(reader->model, &(const struct event *){ &whole }, 1);
		else
			reader->model->out_of_memory = true;
	}
	model_consume(reader->model, events + first, count - first);
}

/* Gaps and stacks are dated back on purpose, and so are the full switches and reasons that we write. */
static bool must_be_in_order(const struct reader *reader, const struct event *event)
{
	if (reader->translator.info.format_version)
		return event->kind == EVENT_WAKING || (event->kind == EVENT_SWITCH && !event->flags);
	return event->kind < EVENT_MARK && event->kind != EVENT_LOSS && event->kind != EVENT_LEFT_OUT &&
	       event->kind != EVENT_STACK && event->kind != EVENT_STACK_LOSS;
}

static void feed(void *context, const struct event *const *events, size_t count)
{
	struct reader *reader = context;
	struct model *model = reader->model;

	for (size_t i = 0; i < count && events[i]->time < reader->fed_until; i++)
		ledger_add(&model->ledger, LEFT_OUT_LATE_EVENTS,
			   must_be_in_order(reader, events[i]) && reader->fed_until >= model->ledger_from);
	if (count)
		reader->fed_until = MAX(reader->fed_until, events[count - 1]->time);
	if (reader->translator.info.format_version) {
		feed_own(reader, events, count);
		return;
	}
	for (size_t i = 0; i < count; i++) {
		struct event event = *events[i];

		reader->translator.held_bytes -= event_bytes(&event);
		if (event.kind != EVENT_STACK || translate_expand_stack(&reader->translator, &event))
			importer_take(&reader->importer, &event);
		else
			model->out_of_memory = true;
	}
}

static void discard(void *context, const struct event *const *events, size_t count)
{
	struct reader *reader = context;

	for (size_t i = 0; i < count; i++) {
		reader->translator.held_bytes -= event_bytes(events[i]);
		event_release(events[i]);
	}
}

static void release(struct reader *reader, uint64_t until, sorter_consumer *consume)
{
	struct translator *translator = &reader->translator;

	sorter_drain(&translator->sorter, until, consume, reader);
	reader->released_until = MAX(reader->released_until, until);
	if (!translator->sorter.out_of_memory)
		translate_forget_tables(translator, until);
	translate_trim_lanes(translator);
}

static int run(struct reader *reader, uint64_t time, sorter_consumer *consume, struct schedscope_error *err)
{
	struct translator *translator = &reader->translator;

	for (bool is_full = false;;) {
		uint64_t until =
			MIN(reader->safe_until, reader->at_end ? MIN(time, translator->info.end) : time);
		size_t limit = translate_held_limit(translator);

		is_full |= translator->held_bytes > limit;
		if (until > reader->released_until || reader->at_end || is_full)
			release(reader, until, consume);
		if (translator->sorter.out_of_memory)
			return error_no_memory(err);
		if (reader->safe_until >= time)
			return reader->at_end && translator->info.end < time;
		/* Making room for more than the next packet keeps the sorting from being done for each. */
		is_full &= translator->held_bytes > limit * 3 / 4;
		if (is_full) {
			give_up_older_half(reader);
			continue;
		}

		int rc = read_more(reader, err);

		if (rc < 0)
			return rc;
	}
}

int reader_run_until(struct reader *reader, uint64_t time, struct schedscope_error *err)
{
	int rc = run(reader, time, feed, err);

	if (rc >= 0)
		importer_flush(&reader->importer, time);
	return rc;
}

void reader_set_window(struct reader *reader, struct window window)
{
	if (window.from > reader->translator.info.start)
		reader->model->ledger_from = window.from;
	reader->model->ledger_until = window.to;
}

int reader_skim(struct reader *reader, struct schedscope_error *err)
{
	int rc = run(reader, UINT64_MAX, discard, err);

	return MIN(rc, 0);
}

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
		rc = read_more(reader, err);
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
	int rc = unwrap_next(&reader->wrapping, &reader->input, &reader->format, err);

	snprintf(reader->member_name, sizeof(reader->member_name), "%s in %s", reader->wrapping.member,
		 reader->path_name);
	reader->name = reader->wrapping.member[0] ? reader->member_name : reader->path_name;
	if (rc)
		return rc < 0 ? name_the_file(reader, rc, err) : rc;
	translator->model = reader->model;
	translator->skip_tracepoints = reader->options.skip_tracepoints;
	translator->skip_stacks = reader->options.skip_stacks;
	translator->skip_cmdlines = reader->options.skip_cmdlines;
	translator->shift = reader->options.shift;
	translator->late_names = (struct late_names){ .fd = reader->input.fd,
						      .tries = reader->wrapping.tries,
						      .shift = translator->shift };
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
		return name_the_file(reader, rc, err);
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

const struct trace_info *reader_info(const struct reader *reader)
{
	return &reader->translator.info;
}

const struct mark *reader_marks(const struct reader *reader, size_t *count)
{
	*count = reader->translator.mark_count;
	return reader->translator.marks;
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
