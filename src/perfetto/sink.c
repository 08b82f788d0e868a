#include "perfetto/sink.h"

#include <stdatomic.h>

#include <schedscope/message.h>

#include "base/array.h"
#include "base/error.h"
#include "base/units.h"
#include "base/worker.h"
#include "event/trace_format.h"

/* Rides out a slow disk for a second or so at full load. Beyond it the kernel's ring takes the strain. */
#define QUEUE_LIMIT (8 * MIB)
/* The tags and lengths around compressed bytes. */
enum {
	WRAPPER_SIZE = 16
};

struct sink_job {
	struct job job;
	struct sink *sink;
	struct noise noise;
	struct window_part_label label;
	struct window_part *part; /* The result, for a sink in memory. */
	uint64_t written;	  /* How many bytes the job has added to the output. */
	size_t size;
	uint8_t bytes[];
};

struct sink {
	struct worker worker;
	atomic_int error;
	bool in_memory;

	/* Only the worker uses these. */
	struct schedscope_stream *file; /* In memory, a heap that holds one part at a time. */
	const struct compressor *compressor;
	struct deflater *deflater; /* NULL to write plainly. */
	uint8_t *compressed;
	size_t compressed_capacity;

	/* Only the caller uses these. */
	struct window_part *parts;
	struct window_part **parts_tail;
	uint64_t queue_limit;
	uint64_t queued;
	uint64_t written;
};

static int write_job(struct sink *sink, struct sink_job *job)
{
	size_t size = 0;

	/* What would not shrink stays plain, so the output is never larger than the input. */
	if (sink->deflater && job->size > WRAPPER_SIZE && job->label.kind < WINDOW_PART_BACKDATED &&
	    ARRAY_RESERVE(sink->compressed, sink->compressed_capacity, job->size))
		size = sink->compressor->run(sink->deflater, job->bytes, job->size, &job->noise,
					     sink->compressed, job->size - WRAPPER_SIZE);
	if (size) {
		struct schedscope_message trace, packet;

		schedscope_message_init(&trace, sink->file);
		schedscope_message_begin(&trace, TRACE__PACKET, &packet);
		schedscope_message_bytes(&packet, TRACE_PACKET__COMPRESSED_PACKETS, sink->compressed, size);
		schedscope_message_end(&packet);
	} else {
		schedscope_stream_append(sink->file, job->bytes, job->size);
	}
	return schedscope_stream_flush(sink->file);
}

static int keep_part(struct sink *sink, struct sink_job *job)
{
	if (!(job->part = window_part_new(job->label, schedscope_stream_size(sink->file))))
		return -ENOMEM;

	int rc = schedscope_stream_heap_copy(sink->file, job->part->bytes, job->part->size);

	schedscope_stream_heap_reset(sink->file);
	return rc;
}

static void note_error(struct sink *sink, int rc)
{
	atomic_compare_exchange_strong(&sink->error, &(int){ 0 }, rc);
}

static void run_job(struct job *queued)
{
	struct sink_job *job = (struct sink_job *)queued;
	struct sink *sink = job->sink;
	uint64_t before = schedscope_stream_size(sink->file);
	int rc = sink->error;

	if (rc == 0 && (rc = write_job(sink, job)) == 0) {
		job->written = schedscope_stream_size(sink->file) - before;
		if (sink->in_memory)
			rc = keep_part(sink, job);
	}
	note_error(sink, rc);
}

static void collect_done_jobs(struct sink *sink)
{
	for (struct sink_job *job; (job = (struct sink_job *)worker_take_done(&sink->worker)); free(job)) {
		sink->queued -= job->size;
		sink->written += job->written;
		if (job->part) {
			*sink->parts_tail = job->part;
			sink->parts_tail = &job->part->next;
		}
	}
}

static void sink_free(struct sink *sink)
{
	for (struct window_part *part; (part = sink->parts); window_part_drop(part))
		sink->parts = part->next;
	schedscope_stream_free(sink->file);
	free(sink->deflater);
	free(sink->compressed);
	free(sink);
}
DEFINE_SCOPED(struct sink, sink_free)

int sink_open(int fd, struct sink_options options, struct sink **out, struct schedscope_error *err)
{
	SCOPED(sink_free) struct sink *sink = malloc(sizeof(*sink));

	if (!sink)
		return error_no_memory(err);
	*sink = (struct sink){
		.queue_limit = QUEUE_LIMIT + options.extra_queue,
		.parts_tail = &sink->parts,
		.in_memory = fd == SINK_IN_MEMORY,
		.file = fd == SINK_IN_MEMORY ? schedscope_stream_new_heap(0)
					     : schedscope_stream_new_file(fd, 256 * KIB),
	};
	if (!sink->file)
		return error_from_errno(err, errno, "cannot write the trace to descriptor %d", fd);
	if ((sink->compressor = options.compressor) && !(sink->deflater = sink->compressor->create()))
		return error_no_memory(err);

	/* The worker blocks signals, so a closed pipe or a size limit is an error code and ends no process.
	 */
	int rc = worker_start(&sink->worker, "schedscope-out", err);

	if (rc == 0)
		*out = MOVE(sink);
	return rc;
}

struct sink_job *sink_pack(struct sink *sink, struct schedscope_stream *packets, struct noise *noise,
			   struct window_part_label label)
{
	size_t size = schedscope_stream_size(packets);
	struct sink_job *job = malloc(sizeof(*job) + size);

	if (job)
		*job = (struct sink_job){ .job = { .run = run_job, .bytes = sizeof(*job) + size },
					  .sink = sink,
					  .noise = *noise,
					  .label = label,
					  .size = size };

	int rc = job ? schedscope_stream_heap_copy(packets, job->bytes, size) : -ENOMEM;

	schedscope_stream_heap_reset(packets);
	noise->count = 0;
	if (rc == 0)
		return job;
	free(job);
	note_error(sink, rc);
	return NULL;
}

void sink_queue(struct sink *sink, struct sink_job *job)
{
	if (!job)
		return;
	worker_await_backlog(&sink->worker, sink->queue_limit);
	collect_done_jobs(sink);
	sink->queued += job->size;
	worker_submit(&sink->worker, &job->job);
}

void sink_submit(struct sink *sink, struct schedscope_stream *packets, struct noise *noise,
		 struct window_part_label label)
{
	sink_queue(sink, sink_pack(sink, packets, noise, label));
}

struct window_part *sink_take_parts(struct sink *sink)
{
	collect_done_jobs(sink);
	sink->parts_tail = &sink->parts;
	return MOVE(sink->parts);
}

void sink_sync(struct sink *sink)
{
	worker_await_backlog(&sink->worker, 0);
}

int sink_status(struct sink *sink, struct schedscope_error *err)
{
	int rc = sink->error;

	return rc ? error_from_write(err, -rc, "the trace") : 0;
}

uint64_t sink_bytes_written(struct sink *sink)
{
	collect_done_jobs(sink);
	return sink->written;
}

uint64_t sink_backlog(struct sink *sink)
{
	collect_done_jobs(sink);
	return sink->queued;
}

uint64_t sink_bytes_bound(struct sink *sink)
{
	collect_done_jobs(sink);
	return sink->written + sink->queued;
}

void sink_close(struct sink *sink)
{
	if (!sink)
		return;
	worker_stop(&sink->worker);
	collect_done_jobs(sink);
	sink_free(sink);
}
