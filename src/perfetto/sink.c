#include "perfetto/sink.h"

#include <schedscope/message.h>

#include "base/array.h"
#include "base/error.h"
#include "base/thread.h"
#include "base/units.h"
#include "event/trace_format.h"

/* Rides out a slow disk for a second or so at full load. Beyond it the kernel's ring takes the strain. */
#define QUEUE_LIMIT (8 * MIB)
/* The tags and lengths around compressed bytes. */
enum {
	WRAPPER_SIZE = 16
};

struct job {
	struct job *next;
	struct noise noise;
	struct window_part_label label;
	size_t size;
	uint8_t bytes[];
};

struct sink {
	pthread_t thread;
	struct schedscope_stream *file; /* In memory, a heap that holds one piece at a time. */
	bool in_memory;
	const struct compressor *compressor;
	struct deflater *deflater; /* NULL to write plainly. */
	uint8_t *compressed;
	size_t compressed_capacity;
	uint64_t queue_limit;

	pthread_mutex_t lock; /* Guards the rest. */
	pthread_cond_t changed;
	struct job *first; /* Stays in the queue while it is being written. */
	struct job **tail;
	struct window_part *parts;
	struct window_part **parts_tail;
	uint64_t queued;
	uint64_t written;
	int error;
	bool closing;
};

static int write_job(struct sink *sink, struct job *job)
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

/* Takes the lock held. */
static int keep_part(struct sink *sink, struct window_part_label label)
{
	struct window_part *part = window_part_new(label, schedscope_stream_size(sink->file));

	if (!part)
		return -ENOMEM;

	int rc = schedscope_stream_heap_copy(sink->file, part->bytes, part->size);

	schedscope_stream_heap_reset(sink->file);
	sink->written += part->size;
	*sink->parts_tail = part;
	sink->parts_tail = &part->next;
	return rc;
}

static void *run(void *argument)
{
	struct sink *sink = argument;

	pthread_mutex_lock(&sink->lock);
	while (sink->first || !sink->closing) {
		struct job *job = sink->first;
		int rc = sink->error;

		if (!job) {
			pthread_cond_wait(&sink->changed, &sink->lock);
			continue;
		}
		pthread_mutex_unlock(&sink->lock);
		if (rc == 0)
			rc = write_job(sink, job);
		pthread_mutex_lock(&sink->lock);

		if (rc == 0 && sink->in_memory)
			rc = keep_part(sink, job->label);
		else if (rc == 0)
			sink->written = schedscope_stream_size(sink->file);
		if (rc < 0)
			sink->error = rc;
		sink->queued -= job->size;
		sink->first = job->next;
		if (!sink->first)
			sink->tail = &sink->first;
		free(job);
		pthread_cond_broadcast(&sink->changed);
	}
	pthread_mutex_unlock(&sink->lock);
	return NULL;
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
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.changed = PTHREAD_COND_INITIALIZER,
		.tail = &sink->first,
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

	/* With signals blocked, a closed pipe or a size limit is an error code and not the end of the
	 * process. */
	int rc = thread_start(&sink->thread, "schedscope-out", run, sink);

	if (rc)
		return error_from_errno(err, rc, "cannot start the thread that writes the trace");
	*out = MOVE(sink);
	return 0;
}

void sink_submit(struct sink *sink, struct schedscope_stream *packets, struct noise *noise,
		 struct window_part_label label)
{
	size_t size = schedscope_stream_size(packets);
	struct job *job = malloc(sizeof(*job) + size);
	int rc = job ? schedscope_stream_heap_copy(packets, job->bytes, size) : -ENOMEM;

	schedscope_stream_heap_reset(packets);
	pthread_mutex_lock(&sink->lock);
	while (sink->queued >= sink->queue_limit)
		pthread_cond_wait(&sink->changed, &sink->lock);
	if (rc == 0) {
		*job = (struct job){ .noise = *noise, .label = label, .size = size };
		*sink->tail = job;
		sink->tail = &job->next;
		sink->queued += size;
	} else {
		free(job);
		sink->error = sink->error ? sink->error : rc;
	}
	pthread_mutex_unlock(&sink->lock);
	pthread_cond_broadcast(&sink->changed);
	noise->count = 0;
}

struct window_part *sink_take_parts(struct sink *sink)
{
	pthread_mutex_lock(&sink->lock);

	struct window_part *parts = MOVE(sink->parts);

	sink->parts_tail = &sink->parts;
	pthread_mutex_unlock(&sink->lock);
	return parts;
}

void sink_sync(struct sink *sink)
{
	pthread_mutex_lock(&sink->lock);
	while (sink->first)
		pthread_cond_wait(&sink->changed, &sink->lock);
	pthread_mutex_unlock(&sink->lock);
}

int sink_status(struct sink *sink, struct schedscope_error *err)
{
	pthread_mutex_lock(&sink->lock);

	int rc = sink->error;

	pthread_mutex_unlock(&sink->lock);
	return rc ? error_from_write(err, -rc, "the trace") : 0;
}

static uint64_t count_bytes(struct sink *sink, bool written, bool queued)
{
	pthread_mutex_lock(&sink->lock);

	uint64_t bytes = (written ? sink->written : 0) + (queued ? sink->queued : 0);

	pthread_mutex_unlock(&sink->lock);
	return bytes;
}

uint64_t sink_bytes_written(struct sink *sink)
{
	return count_bytes(sink, true, false);
}

uint64_t sink_backlog(struct sink *sink)
{
	return count_bytes(sink, false, true);
}

uint64_t sink_bytes_bound(struct sink *sink)
{
	return count_bytes(sink, true, true);
}

void sink_close(struct sink *sink)
{
	if (!sink)
		return;
	pthread_mutex_lock(&sink->lock);
	sink->closing = true;
	pthread_cond_broadcast(&sink->changed);
	pthread_mutex_unlock(&sink->lock);
	pthread_join(sink->thread, NULL);
	sink_free(sink);
}
