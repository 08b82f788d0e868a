#include "input/reader.h"

#include <inttypes.h>
#include <string.h>

#include "base/error.h"
#include "base/units.h"
#include "input/reader_state.h"

/*
 * Other collectors do not say how far a trace is complete. Every so many events we release what all
 * CPUs have passed; if one stays silent until the limit is held, the older half goes regardless.
 */
enum {
	EVENTS_PER_RELEASE = 1 << 17,
	/* Reports keep something of every thread. In a real trace each takes several bytes, however
	 * compressed. */
	THREADS_BEYOND_BYTES = 1 << 17,
	PACKETS_PER_PROGRESS = 16
};

int reader_name_the_file(const struct reader *reader, int rc, struct schedscope_error *err)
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

int reader_read_more(struct reader *reader, struct schedscope_error *err)
{
	struct translator *translator = &reader->translator;
	const struct import *import = &reader->import;
	int rc = reader->format ? reader->format->read(reader->format_state, err) : read_packet(reader, err);

	if (rc < 0)
		return reader_name_the_file(reader, rc, err);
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

		int rc = reader_read_more(reader, err);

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

const struct trace_info *reader_info(const struct reader *reader)
{
	return &reader->translator.info;
}

const struct mark *reader_marks(const struct reader *reader, size_t *count)
{
	*count = reader->translator.mark_count;
	return reader->translator.marks;
}
