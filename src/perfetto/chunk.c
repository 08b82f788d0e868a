/* Decides how large a chunk may grow, and ends it there. */
#include "base/array.h"
#include "base/units.h"
#include "perfetto/writer_internal.h"

/* Under a size limit, room that is kept for the event that ends a chunk and for the closing packets. */
#define CLOSING_ROOM (6 * KIB)
enum {
	CLOSING_ROOM_PER_CPU = 40
};
/* A bundle has a fixed cost, so a large machine gets larger chunks, in several packets. */
enum {
	CPUS_PER_CHUNK_SIZE = 16
};

/* Compressed sizes are known only afterwards, so chunks shrink as the file nears its limit. */
static void plan_chunk(struct writer *writer)
{
	writer->chunk_bound = 0;
	writer->chunk_limit = CHUNK_SIZE;
	writer->has_large_part = false;
	if (!writer->size_limit) {
		writer->chunk_limit *= MAX(writer->cpu_capacity / CPUS_PER_CHUNK_SIZE, 1);
		return;
	}

	uint64_t reserved = CLOSING_ROOM + CLOSING_ROOM_PER_CPU * writer->cpu_capacity;

	if (sink_bytes_bound(writer->sink) + reserved + 2 * CHUNK_SIZE > writer->size_limit)
		sink_sync(writer->sink);

	uint64_t used = sink_bytes_bound(writer->sink) + reserved;

	if (used + KIB > writer->size_limit) {
		writer->stats.full = true;
		writer->recording = false;
	} else {
		/* A chunk can overshoot by one batch of rows, which is under a quarter of it. */
		writer->chunk_limit = MIN(CHUNK_SIZE, (writer->size_limit - used) * 3 / 4);
	}
}

void chunk_forget_interned(struct writer *writer)
{
	map_release(&writer->symbols, NULL);
	string_pool_release(&writer->blocked_functions);
	sleep_table_release(&writer->sleeps);
	for (size_t kind = 0; kind < STACK_KIND_COUNT; kind++)
		sample_tables_release(&writer->samples[kind]);
}

void chunk_begin(struct writer *writer, uint64_t time)
{
	packets_restart_interning(&writer->out);
	chunk_forget_interned(writer);
	tracks_begin_chunk(&writer->tracks);
	tracks_begin_chunk(&writer->app_tracks);
	writer->chunk_start = writer->stats.end = time;
	plan_chunk(writer);
}

static void send_packets(struct writer *writer, uint64_t time)
{
	sink_submit(writer->sink, writer->out.bytes, &writer->out.noise,
		    (struct window_part_label){ WINDOW_PART_CHUNK, time, 0 });
}

static void write_watermark(struct writer *writer, uint64_t time)
{
	enum left_out end = writer->in_parts ? LEFT_OUT_FIRST_OF_WINDOW : LEFT_OUT_COUNT;
	struct ledger news;

	if (ledger_take_news(&writer->model->ledger, end, &writer->written_ledger, &news) &&
	    writer->in_parts) {
		schedscope_stream_append(writer->side.bytes, &news, sizeof(news));
		sink_submit(writer->sink, writer->side.bytes, &writer->side.noise,
			    (struct window_part_label){ WINDOW_PART_LEDGER, time, 0 });
	}
	packets_write_watermark(&writer->out, time, &news);
}

static void flush_bundles(struct writer *writer, uint64_t time)
{
	if (schedscope_stream_size(writer->apps.bytes))
		sink_submit(writer->sink, writer->apps.bytes, &writer->apps.noise,
			    (struct window_part_label){ WINDOW_PART_APPS, time, 0 });
	for (size_t cpu = 0; cpu < writer->cpu_capacity; cpu++) {
		struct bundle *bundle = &writer->cpus[cpu].bundle;

		if (bundle->id && schedscope_stream_size(writer->out.bytes) + writer->cpus[cpu].charged >
					  LARGEST_PACKET_RUN)
			send_packets(writer, time);
		if (bundle->id)
			bundle_flush(bundle, (uint32_t)cpu, &writer->out);
		writer->cpus[cpu].charged = 0;
		writer->model->out_of_memory |= bundle->out_of_memory;
	}
}

void chunk_cut(struct writer *writer, uint64_t time)
{
	flush_bundles(writer, time);
	write_watermark(writer, time);
	send_packets(writer, time);
	chunk_begin(writer, time);
}

/* The events that bypass the model are written ahead of it, so no watermark may come before the step's end.
 */
static void relieve_chunk(struct writer *writer)
{
	if (!writer->model->bypass.step) {
		chunk_cut(writer, writer->model->now);
		return;
	}
	flush_bundles(writer, writer->model->now);
	send_packets(writer, writer->model->now);
	plan_chunk(writer);
}

void chunk_charge(struct writer *writer, struct cpu_output *output)
{
	size_t bound = bundle_size_bound(&output->bundle);

	writer->chunk_bound += bound - output->charged;
	output->charged = bound;
	writer->has_large_part |= bound >= CHUNK_SIZE;
}

bool chunk_make_room(struct writer *writer, size_t size)
{
	uint64_t loose =
		schedscope_stream_size(writer->out.bytes) + schedscope_stream_size(writer->apps.bytes) + size;

	if (writer->recording && (writer->chunk_bound + loose >= writer->chunk_limit || loose >= CHUNK_SIZE ||
				  writer->has_large_part))
		relieve_chunk(writer);
	if (writer->recording && writer->size_limit && size > writer->chunk_limit) {
		writer->stats.full = true;
		writer->recording = false;
	}
	return writer->recording;
}

struct cpu_output *chunk_open_output(struct writer *writer, size_t cpu)
{
	if (!chunk_make_room(writer, 0))
		return NULL;
	if (!ARRAY_RESERVE(writer->cpus, writer->cpu_capacity, cpu + 1)) {
		writer->model->out_of_memory = true;
		return NULL;
	}
	while (!writer->cpus[cpu].bundle.id)
		writer->cpus[cpu].bundle.id = ++writer->bundles_opened;
	return &writer->cpus[cpu];
}
