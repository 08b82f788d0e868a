#include "direct/encoder.h"

#include "base/array.h"
#include "perfetto/full_events.h"
#include "perfetto/preamble.h"

enum {
	/* Each event that the model writes takes a nanosecond of its own, and so does each of its repairs. */
	NS_PER_STOP = 8
};

/* The way through one CPU's records. */
struct pass {
	struct encoder *encoder;
	struct cpu_step *step;
	struct cpu_stream *stream;
	uint16_t cpu;
	int32_t current;	     /* The tid that the CPU runs, or TID_UNKNOWN if only the model knows. */
	struct seen_thread *running; /* It is NULL if the model must see that thread leave. */
	struct event catch_up; /* It has the time of the last row, and the last switch unless the model has
				  had that. */
	uint64_t clear_from;   /* An earlier row could collide with what the model writes. */
	uint64_t next_stop;
	size_t stops_passed;
};

/* Returns NULL for a thread whose events the model needs. */
static struct seen_thread *find_thread(struct encoder *encoder, uint64_t tid)
{
	struct seen_thread *thread = tid ? seen_find(&encoder->seen, (int32_t)tid) : &encoder->idle;
	const struct task *task = thread ? NULL : model_find_task(encoder->model, (int32_t)tid);

	if (task && !bypass_follows(encoder->model, task) && !(thread = seen_add(&encoder->seen, task)))
		encoder->out_of_memory = true;
	return thread;
}

/* Like find_thread(), but it also puts the thread's name in the bundle. */
static __attribute__((noinline)) struct seen_thread *name_thread(struct encoder *encoder, uint64_t key)
{
	struct seen_thread *thread = find_thread(encoder, (uint32_t)key);

	if (!thread)
		return NULL;
	if (thread->key != key)
		thread->comm_index = bundle_intern(&encoder->bundle, &thread->comm);
	thread->key = key;
	return encoder->recent[key % RECENT_THREADS] = thread;
}

static ALWAYS_INLINE uint64_t moment_of(uint64_t base, uint64_t time, uint64_t cpu)
{
	return BITS_PUT(SEEN_TIME, time - base) | cpu;
}

static ALWAYS_INLINE void stamp(uint64_t *latest, uint64_t moment, uint64_t detail)
{
	*latest = MAX(*latest, moment | BITS_PUT(SEEN_DETAIL, detail));
}

static void note_row(struct pass *pass, uint64_t time)
{
	pass->catch_up.time = time;
	pass->clear_from = time + 1;
}

/* Prepares for an event that the model writes. */
static void yield_to_model(struct pass *pass, struct stop stop)
{
	/* The writer needs the time of the last row only to break a tie with it. */
	if (pass->catch_up.tid != TID_UNKNOWN || stop.time <= pass->catch_up.time)
		sorter_push(pass->encoder->streams->sorter, LANE_FIRST_CPU + (size_t)pass->cpu,
			    &pass->catch_up);
	pass->catch_up.tid = TID_UNKNOWN;
	if (pass->clear_from != UINT64_MAX)
		pass->clear_from = MAX(pass->clear_from, stop.time) + NS_PER_STOP;
	if (stop.casts_doubt) {
		pass->current = TID_UNKNOWN;
		pass->running = NULL;
	}
}

static void pass_stops(struct pass *pass, uint64_t until)
{
	const struct cpu_step *step = pass->step;

	for (; pass->stops_passed < step->stop_count && step->stops[pass->stops_passed].time <= until;
	     pass->stops_passed++)
		yield_to_model(pass, step->stops[pass->stops_passed]);
	pass->next_stop =
		pass->stops_passed < step->stop_count ? step->stops[pass->stops_passed].time : UINT64_MAX;
}

static void forward(struct pass *pass, struct record record, bool casts_doubt)
{
	yield_to_model(pass, (struct stop){ record.time, casts_doubt });
	streams_decode(pass->encoder->streams, pass->cpu, &record, 1);
}

static void forward_switch(struct pass *pass, struct record record)
{
	struct seen_thread *prev = find_thread(pass->encoder, BITS_GET(BITS_SWITCH_PREV_TID, record.bits));
	bool is_hidden = BITS_GET(BITS_HIDDEN, record.bits);
	uint64_t moment = moment_of(pass->encoder->base, record.time, pass->cpu);

	forward(pass, record, is_hidden);
	if (prev)
		stamp(&prev->out, moment, BITS_GET(BITS_SWITCH_LEAVING, record.bits));
	if (is_hidden)
		return;
	pass->current = (int32_t)BITS_GET(BITS_TID, record.bits);
	if ((pass->running = find_thread(pass->encoder, (uint64_t)pass->current)))
		stamp(&pass->running->in, moment, BITS_GET(BITS_PRIO, record.bits));
}

static void take_migration(struct pass *pass, struct record record)
{
	struct seen_thread *thread = find_thread(pass->encoder, BITS_GET(BITS_TID, record.bits));
	struct event event;

	if (thread)
		stamp(&thread->moved,
		      moment_of(pass->encoder->base, record.time, BITS_GET(BITS_MIGRATE_TO, record.bits)), 0);
	if (!thread || pass->current == TID_UNKNOWN || record.time < pass->clear_from) {
		forward(pass, record, false);
		return;
	}
	decode_migration(&event, record, pass->cpu);
	full_migration_add(&pass->encoder->bundle, record.time, pass->current, &event, &thread->comm);
	pass->step->other_rows++;
	note_row(pass, record.time);
}

static void take_slowly(struct pass *pass, struct record record)
{
	struct seen_thread *thread;

	switch (BITS_GET(BITS_KIND, record.bits)) {
	case RECORD_SWITCH:
		forward_switch(pass, record);
		break;
	case RECORD_WAKING:
		if ((thread = find_thread(pass->encoder, BITS_GET(BITS_TID, record.bits))))
			stamp(&thread->woken, moment_of(pass->encoder->base, record.time, pass->cpu),
			      BITS_GET(BITS_CPU, record.bits));
		forward(pass, record, false);
		break;
	case RECORD_MIGRATE:
		take_migration(pass, record);
		break;
	case RECORD_NOTE_SERVED:
		break;
	default:
		forward(pass, record, BITS_GET(BITS_KIND, record.bits) == RECORD_NOTE_RUNNING);
	}
}

/* Takes in the rows that a run has added to the stage. */
static void count_rows(struct pass *pass, size_t switches, size_t wakings, uint64_t latest)
{
	struct bundle *bundle = &pass->encoder->bundle;
	const struct staged_rows *rows = &bundle->stage[ROW_SWITCH];

	if (switches > bundle->staged[ROW_SWITCH]) {
		pass->current = rows->values[VALUE_TID][switches - 1];
		pass->catch_up.tid = pass->current;
		pass->catch_up.catch_up.since = rows->times[switches - 1];
		pass->catch_up.catch_up.prio = (int16_t)rows->values[VALUE_PRIO][switches - 1];
	}
	if (latest >= pass->clear_from)
		note_row(pass, latest);
	pass->step->switches += switches - bundle->staged[ROW_SWITCH];
	pass->step->other_rows += wakings - bundle->staged[ROW_WAKING];
	bundle->staged[ROW_SWITCH] = (uint32_t)switches;
	bundle->staged[ROW_WAKING] = (uint32_t)wakings;
}

/*
 * Takes ordinary switches and wakeups, and returns where it stopped. Its state is in local variables, which
 * the compiler can keep in registers.
 */
static __attribute__((noinline)) const struct record *take_run(struct pass *pass, const struct record *record,
							       const struct record *end)
{
	struct encoder *encoder = pass->encoder;
	struct staged_rows *stage = encoder->bundle.stage;
	struct seen_thread *running = pass->running;
	const uint16_t cpu = pass->cpu;
	const uint64_t bundle_key = (uint64_t)encoder->bundle.id << 32,
		       zero = moment_of(encoder->base, 0, cpu);
	/* A switch is ordinary if these of its bits name the running thread, and are otherwise zero. */
	const uint64_t checked = BITS_PUT(BITS_KIND, -1) | BITS_PUT(BITS_SWITCH_PREV_TID, -1) |
				 BITS_PUT(BITS_SWITCH_UNUSUAL, -1);
	uint64_t expected = running ? BITS_PUT(BITS_SWITCH_PREV_TID, pass->current) : UINT64_MAX;
	uint64_t latest = pass->clear_from - 1;
	size_t switches = encoder->bundle.staged[ROW_SWITCH], wakings = encoder->bundle.staged[ROW_WAKING];
	uint32_t lock = pass->stream->notes.lock;

	for (; record < end; record++) {
		const uint64_t time = record->time, bits = record->bits,
			       moment = zero + BITS_PUT(SEEN_TIME, time);
		const uint64_t key = bundle_key | BITS_GET(BITS_TID, bits);
		struct seen_thread *thread = encoder->recent[key % RECENT_THREADS];
		struct event event;

		if ((bits & checked) == expected) {
			if (UNLIKELY(time <= latest) ||
			    (UNLIKELY(thread->key != key) && !(thread = name_thread(encoder, key))))
				break;
			decode_switch(&event, (struct record){ time, bits }, cpu);
			event.sw.lock = lock;
			lock = 0;
			stamp(&running->out, moment, BITS_GET(BITS_SWITCH_STATE, bits));
			stamp(&thread->in, moment, BITS_GET(BITS_PRIO, bits));
			stage_switch(stage, switches++, time, &event, thread->comm_index);
			running = thread;
			expected = BITS_PUT(BITS_SWITCH_PREV_TID, event.tid);
		} else if (BITS_GET(BITS_KIND, bits) == RECORD_WAKING) {
			if (UNLIKELY(time <= latest) ||
			    (UNLIKELY(thread->key != key) && !(thread = name_thread(encoder, key))))
				break;
			decode_waking(&event, (struct record){ time, bits }, cpu);
			stamp(&thread->woken, moment, event.waking.target_cpu);
			stage_waking(stage, wakings++, time, &event, thread->comm_index);
		} else if (BITS_GET(BITS_KIND, bits) == RECORD_NOTE_LOCK) {
			lock = (uint32_t)BITS_GET(BITS_LOCK, bits);
			continue;
		} else {
			break;
		}
		latest = time;
	}
	pass->stream->notes.lock = lock;
	pass->running = running;
	count_rows(pass, switches, wakings, latest);
	return record;
}

/* Has the cache misses of a batch overlap: first those of the table, and then those of the threads. */
static void prefetch_threads(const struct map *table, const struct record *records, size_t count)
{
	for (size_t i = 0; i < count; i++)
		__builtin_prefetch(&table->slots[map_home(table, BITS_GET(BITS_TID, records[i].bits))]);
	for (size_t i = 0; i < count; i++)
		__builtin_prefetch(map_get(table, BITS_GET(BITS_TID, records[i].bits)), 1);
}

static void take_batch(struct pass *pass, const struct record *record, size_t count)
{
	if (pass->encoder->seen.by_tid.count > RECENT_THREADS)
		prefetch_threads(&pass->encoder->seen.by_tid, record, count);
	for (const struct record *end = record + count; record < end;) {
		const struct record *stop = end;

		pass_stops(pass, record->time);
		if (UNLIKELY(end[-1].time >= pass->next_stop))
			for (stop = record + 1; stop < end && stop->time < pass->next_stop;)
				stop++;
		if ((record = take_run(pass, record, stop)) < stop)
			take_slowly(pass, *record++);
	}
}

static void pack(struct encoder *encoder)
{
	if (!schedscope_stream_size(encoder->out->bytes))
		return;
	if (ARRAY_RESERVE(encoder->jobs, encoder->job_capacity, encoder->job_count + 1))
		encoder->jobs[encoder->job_count++] =
			sink_pack(encoder->sink, encoder->out->bytes, &encoder->out->noise,
				  (struct window_part_label){ WINDOW_PART_CHUNK, 0, 0 });
	else
		encoder->out_of_memory = true;
}

static void flush_bundle(struct encoder *encoder, uint16_t cpu)
{
	if (schedscope_stream_size(encoder->out->bytes) + bundle_size_bound(&encoder->bundle) >
	    LARGEST_PACKET_RUN)
		pack(encoder);
	bundle_flush(&encoder->bundle, cpu, encoder->out);
}

static void begin_pass(struct pass *pass)
{
	const struct model *model = pass->encoder->model;
	const struct task *current = model_current(model, pass->cpu);

	pass->catch_up = (struct event){ .kind = EVENT_CATCH_UP, .cpu = pass->cpu, .tid = TID_UNKNOWN };
	pass->clear_from = current ? pass->step->next_time : UINT64_MAX;
	pass->current = current && current->kind < TASK_LOST ? current->tid : TID_UNKNOWN;
	if (current)
		pass->encoder->idle.comm = model->cpus[pass->cpu]->idle.comm;
	if (pass->current != TID_UNKNOWN)
		pass->running = find_thread(pass->encoder, (uint64_t)pass->current);
}

/* With many CPUs a step outgrows the cache, and each queue is too short for the processor to read ahead. */
static void prefetch_batch(const struct cpu_stream *stream, size_t done)
{
	for (size_t i = stream->first + done, end = MIN(stream->end, i + STAGED_ROWS); i < end;
	     i += 64 / sizeof(struct record))
		__builtin_prefetch(&stream->queue[i]);
}

static void take_cpu(struct encoder *encoder, struct cpu_step *step, uint16_t cpu, uint32_t next_cpu)
{
	struct cpu_stream *stream = &encoder->streams->cpus[cpu];
	struct pass pass = { .encoder = encoder, .step = step, .stream = stream, .cpu = cpu };
	struct bundle *bundle = &encoder->bundle;

	begin_pass(&pass);
	for (size_t done = 0, count; done < step->records; done += count) {
		count = MIN(step->records - done, STAGED_ROWS);
		if (!bundle_make_room(bundle, (uint32_t)count))
			break;
		while (!bundle->id)
			bundle->id = ++encoder->bundles_opened;
		if (done + count < step->records)
			prefetch_batch(stream, done + count);
		else
			prefetch_batch(&encoder->streams->cpus[next_cpu], 0);
		take_batch(&pass, stream->queue + stream->first + done, count);
		if (done + count == step->records || bundle_size_bound(bundle) >= CHUNK_SIZE)
			flush_bundle(encoder, cpu);
	}
	pass_stops(&pass, UINT64_MAX);
	stream_drop(stream, step->records);
	step->catch_up = pass.catch_up;
	encoder->out_of_memory |= bundle->out_of_memory;
}

void encoder_run(struct encoder *encoder, struct cpu_step *steps, uint32_t first, uint32_t end)
{
	for (uint32_t cpu = first; cpu < end; cpu++)
		__builtin_prefetch(model_current(encoder->model, cpu));
	for (uint32_t cpu = first; cpu < end; cpu++)
		if (steps[cpu].records)
			take_cpu(encoder, &steps[cpu], (uint16_t)cpu, MIN(cpu + 1, end - 1));
	if (encoder->out == &encoder->own_stream)
		pack(encoder);
}

void encoder_restart(struct encoder *encoder, uint64_t base)
{
	seen_release(&encoder->seen);
	for (size_t i = 0; i < RECENT_THREADS; i++)
		encoder->recent[i] = &encoder->idle;
	encoder->base = base;
}

bool encoder_init(struct encoder *encoder, const struct model *model, struct streams *streams,
		  struct sink *sink, struct packet_stream *shared)
{
	*encoder = (struct encoder){ .model = model, .streams = streams, .sink = sink, .out = shared };
	if (shared)
		return true;
	encoder->out = &encoder->own_stream;
	return (encoder->own_stream.bytes = schedscope_stream_new_heap(0));
}

void encoder_release(struct encoder *encoder)
{
	seen_release(&encoder->seen);
	bundle_release(&encoder->bundle);
	schedscope_stream_free(encoder->own_stream.bytes);
	free(encoder->jobs);
}
