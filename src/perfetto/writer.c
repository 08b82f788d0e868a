#include "base/array.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/random.h"
#include "event/syscalls.h"
#include "perfetto/backdated.h"
#include "perfetto/writer_internal.h"

/* With the time it takes to drain and write, a killed capture loses less than a second. */
#define CHUNK_AGE (450 * NS_PER_MS)

static const struct cpu_counts *counts_of(const void *context, size_t cpu)
{
	const struct writer *writer = context;

	return cpu < writer->cpu_capacity && writer->cpus[cpu].last_time ? &writer->cpus[cpu].counts : NULL;
}

static struct cut cut_at(struct writer *writer, uint64_t time)
{
	return (struct cut){ writer->model,
			     time,
			     writer->stats.app_events,
			     &writer->tracks,
			     &writer->side,
			     writer->sink,
			     counts_of,
			     writer,
			     writer->has_namespace_ids,
			     writer->sleeps.names_syscalls };
}

static void write_preamble(struct writer *writer, uint64_t time, bool is_spare)
{
	struct cut cut = cut_at(writer, time);

	if (!ARRAY_RESERVE(writer->cpus, writer->cpu_capacity, writer->model->cpu_capacity)) {
		writer->model->out_of_memory = true;
		return;
	}
	for (size_t cpu = 0; cpu < writer->model->cpu_capacity; cpu++) {
		if (model_current(writer->model, cpu)) {
			writer->cpus[cpu].last_time = time + (is_spare ? BACKDATE_MARGIN : 0);
			writer->cpus[cpu].primed = true;
		}
	}
	writer->last_preamble = time;
	writer->model->out_of_memory |= !preamble_write(&cut, is_spare);
}

static void write_trailer(struct writer *writer)
{
	struct cut cut = cut_at(writer, writer->stats.end);

	writer->model->out_of_memory |= !trailer_write(&cut);
}

void writer_begin(struct writer *writer, const struct machine_info *machine, uint64_t time)
{
	writer->stats.start = time;
	writer->missed_before = writer->model->missed_switches;
	writer->recording = true;
	writer->sleeps.names_syscalls = syscalls_match(machine->architecture);
	if (!writer->in_parts)
		packets_write_opening(&writer->side, machine, time);
	write_preamble(writer, time, false);
	writer->written_aliases = writer->model->aliases.last_serial;
	chunk_begin(writer, time);
}

static void write_new_aliases(struct writer *writer)
{
	const struct cgroup_aliases *aliases = &writer->model->aliases;
	const struct cgroup_alias *alias;

	if (writer->written_aliases == aliases->last_serial)
		return;
	MAP_FOR_EACH(&aliases->by_id, alias)
		if (alias->serial > writer->written_aliases && chunk_make_room(writer, sizeof(*alias)))
			packets_write_alias(&writer->out, alias);
	writer->written_aliases = aliases->last_serial;
}

void writer_advance(struct writer *writer, uint64_t time)
{
	write_new_aliases(writer);
	if (!writer->recording)
		return;
	writer->stats.end = MAX(writer->stats.end, time);
	if (time >= writer->chunk_start + CHUNK_AGE && !writer->in_parts)
		chunk_cut(writer, time);
}

void writer_flush(struct writer *writer, uint64_t time)
{
	if (writer->recording)
		chunk_cut(writer, MAX(time, writer->stats.end));
	sink_sync(writer->sink);
}

uint64_t writer_next_time(const struct writer *writer, size_t cpu)
{
	return cpu < writer->cpu_capacity && writer->cpus[cpu].primed ? writer->cpus[cpu].last_time + 1
								      : UINT64_MAX;
}

struct packet_stream *writer_packets(struct writer *writer)
{
	return &writer->out;
}

void writer_count_bypassed(struct writer *writer, size_t cpu, uint64_t switches, uint64_t others)
{
	struct cpu_output *output = &writer->cpus[cpu];

	output->counts.switches += switches;
	output->counts.other_events += others;
}

void writer_end_step(struct writer *writer, uint64_t time)
{
	chunk_cut(writer, time);
}

void writer_cut(struct writer *writer, enum cut_kind kind)
{
	uint64_t time = writer->stats.end;

	/* A tie can have moved an event past the watermark. */
	for (size_t cpu = 0; cpu < writer->cpu_capacity; cpu++)
		if (writer->cpus[cpu].bundle.id)
			time = MAX(time, writer->cpus[cpu].last_time);
	chunk_cut(writer, time);
	write_trailer(writer);
	if (kind == CUT_WITH_PREAMBLE) {
		write_preamble(writer, time, true);
	} else if (kind == CUT_WITH_SECTIONS) {
		struct cut cut = cut_at(writer, time);

		preamble_write_sections(&cut);
	}
}

void writer_finish(struct writer *writer, uint64_t time)
{
	write_new_aliases(writer);
	if (writer->recording) {
		writer->size_limit = 0;
		chunk_cut(writer, MAX(time, writer->stats.end));
	}
	writer->recording = false;
	write_trailer(writer);
	sink_sync(writer->sink);
}

int writer_status(const struct writer *writer, struct schedscope_error *err)
{
	return writer->model->out_of_memory ? error_no_memory(err) : sink_status(writer->sink, err);
}

struct writer_stats writer_stats(const struct writer *writer)
{
	struct writer_stats stats = writer->stats;

	stats.missed_switches = writer->model->missed_switches - writer->missed_before;
	for (size_t cpu = 0; cpu < writer->cpu_capacity; cpu++) {
		stats.switches += writer->cpus[cpu].counts.switches;
		stats.events += writer->cpus[cpu].counts.switches + writer->cpus[cpu].counts.other_events;
	}
	return stats;
}

struct writer *writer_new(struct model *model, struct sink *sink, struct writer_options options)
{
	struct writer *writer = calloc(1, sizeof(*writer));

	if (!writer || !(writer->out.bytes = schedscope_stream_new_heap(0)) ||
	    !(writer->side.bytes = schedscope_stream_new_heap(0)) ||
	    !(writer->apps.bytes = schedscope_stream_new_heap(0))) {
		writer_free(writer);
		return NULL;
	}
	if (options.flows)
		flows_init(&writer->flows, model, random_word());
	writer->tracks.first_uuid = writer->app_tracks.first_uuid = random_word();
	SLOT_CLAIM(model, writer->tracks.described_in);
	SLOT_CLAIM(model, writer->app_tracks.described_in);
	SLOT_CLAIM(model, writer->has_namespace_ids);
	writer->model = model;
	writer->sink = sink;
	writer->app_flows.ledger = &model->ledger;
	writer->size_limit = options.size_limit;
	writer->in_parts = options.in_parts;
	writer->out.machine_id = writer->side.machine_id = options.machine_id;
	writer->out.shares_file = writer->side.shares_file = options.shares_file;
	writer_observe(writer, options.flows);
	return writer;
}

void writer_free(struct writer *writer)
{
	if (!writer)
		return;
	for (size_t cpu = 0; cpu < writer->cpu_capacity; cpu++)
		bundle_release(&writer->cpus[cpu].bundle);
	free(writer->cpus);
	flows_release(&writer->flows);
	map_release(&writer->app_flows.chains, NULL);
	tracks_release(&writer->tracks);
	tracks_release(&writer->app_tracks);
	chunk_forget_interned(writer);
	schedscope_stream_free(writer->out.bytes);
	schedscope_stream_free(writer->side.bytes);
	schedscope_stream_free(writer->apps.bytes);
	free(writer);
}
