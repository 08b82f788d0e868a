#include "direct/encoder.h"

#include "base/array.h"
#include "perfetto/full_events.h"
#include "perfetto/preamble.h"

enum {
	ROWS_PER_BATCH = 256,
	THREADS_THAT_STAY_CACHED = 4096,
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
	struct record last_switch;   /* Its time is 0 if the model has had it. */
	uint64_t last_row;
	uint64_t clear_from; /* An earlier row could collide with what the model writes. */
	uint64_t next_stop;
	size_t stops_passed;
	struct seen_thread idle;
};

/* Returns NULL for a thread whose events the model needs. */
static __attribute__((noinline)) struct seen_thread *meet_thread(struct encoder *encoder, int32_t tid)
{
	const struct task *task = model_find_task(encoder->model, tid);

	if (!task || bypass_follows(encoder->model, task))
		return NULL;

	struct seen_thread *thread = seen_add(&encoder->seen, task);

	encoder->out_of_memory |= !thread;
	return thread;
}

static ALWAYS_INLINE struct seen_thread *find_thread(struct pass *pass, uint64_t tid)
{
	if (!tid)
		return &pass->idle;

	struct seen_thread *thread = seen_find(&pass->encoder->seen, (int32_t)tid);

	return UNLIKELY(!thread) ? meet_thread(pass->encoder, (int32_t)tid) : thread;
}

static ALWAYS_INLINE uint64_t moment_of(uint64_t base, uint64_t time, uint64_t cpu)
{
	return BITS_PUT(SEEN_TIME, time - base) | cpu;
}

static ALWAYS_INLINE void stamp(uint64_t *latest, uint64_t moment, uint64_t detail)
{
	*latest = MAX(*latest, moment | BITS_PUT(SEEN_DETAIL, detail));
}

static struct event catch_up_of(const struct pass *pass)
{
	struct record last = pass->last_switch;

	return (struct event){ .time = pass->last_row,
			       .kind = EVENT_CATCH_UP,
			       .cpu = pass->cpu,
			       .tid = last.time ? (int32_t)BITS_GET(BITS_TID, last.bits) : TID_UNKNOWN,
			       .catch_up = { last.time, prio_of(last.bits) } };
}

/* Prepares for an event that the model writes. */
static void yield_to_model(struct pass *pass, struct stop stop)
{
	/* The writer needs the time of the last row only to break a tie with it. */
	if (pass->last_switch.time || stop.time <= pass->last_row) {
		struct event event = catch_up_of(pass);

		sorter_push(pass->encoder->streams->sorter, LANE_FIRST_CPU + (size_t)pass->cpu, &event);
		pass->last_switch.time = 0;
	}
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
	struct seen_thread *prev = find_thread(pass, BITS_GET(BITS_SWITCH_PREV_TID, record.bits));
	bool is_hidden = BITS_GET(BITS_HIDDEN, record.bits);
	uint64_t moment = moment_of(pass->encoder->base, record.time, pass->cpu);

	forward(pass, record, is_hidden);
	if (prev)
		stamp(&prev->out, moment, BITS_GET(BITS_SWITCH_LEAVING, record.bits));
	if (is_hidden)
		return;
	pass->current = (int32_t)BITS_GET(BITS_TID, record.bits);
	if ((pass->running = find_thread(pass, (uint64_t)pass->current)))
		stamp(&pass->running->in, moment, BITS_GET(BITS_PRIO, record.bits));
}

static void take_migration(struct pass *pass, struct record record)
{
	struct seen_thread *thread = find_thread(pass, BITS_GET(BITS_TID, record.bits));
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
	pass->last_row = record.time;
	pass->clear_from = record.time + 1;
}

static void take_slowly(struct pass *pass, struct record record)
{
	struct seen_thread *thread;

	switch (BITS_GET(BITS_KIND, record.bits)) {
	case RECORD_SWITCH:
		forward_switch(pass, record);
		break;
	case RECORD_WAKING:
		if ((thread = find_thread(pass, BITS_GET(BITS_TID, record.bits))))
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

static ALWAYS_INLINE struct interned_name name_of(struct bundle *bundle, struct seen_thread *thread,
						  int32_t tid)
{
	if (UNLIKELY(thread->name.bundle != bundle->id))
		thread->name = bundle_intern(bundle, tid, &thread->comm);
	return thread->name;
}

/*
 * Takes ordinary switches and wakeups up to the next stop, and returns how many. `threads` has those of the
 * records' threads that were known beforehand. The state is in local variables, since the compiler must
 * assume that a stored byte changes any other.
 */
static __attribute__((noinline)) size_t take_run(struct pass *pass, const struct record *records,
						 struct seen_thread *const *threads, size_t count)
{
	struct bundle *bundle = &pass->encoder->bundle;
	struct rows rows = bundle->rows;
	struct seen_thread *running = pass->running;
	const struct record *last_switch = NULL;
	const uint64_t base = pass->encoder->base, next_stop = pass->next_stop;
	/* A switch is ordinary if these of its bits name the running thread, and are otherwise zero. */
	const uint64_t checked = BITS_PUT(BITS_KIND, -1) | BITS_PUT(BITS_SWITCH_PREV_TID, -1) |
				 BITS_PUT(BITS_SWITCH_UNUSUAL, -1);
	uint64_t expected = running ? BITS_PUT(BITS_SWITCH_PREV_TID, pass->current) : UINT64_MAX;
	uint64_t clear_from = pass->clear_from, switches = 0;
	uint32_t lock = pass->stream->notes.lock;
	const uint16_t cpu = pass->cpu;
	size_t done = 0;

	for (; done < count; done++) {
		const struct record record = records[done];
		const uint64_t moment = moment_of(base, record.time, cpu);
		struct seen_thread *thread = threads[done];
		bool is_switch = (record.bits & checked) == expected;
		struct event event;

		if (UNLIKELY(record.time >= next_stop))
			break;
		if (!is_switch && UNLIKELY(BITS_GET(BITS_KIND, record.bits) != RECORD_WAKING)) {
			if (BITS_GET(BITS_KIND, record.bits) != RECORD_NOTE_LOCK)
				break;
			lock = (uint32_t)BITS_GET(BITS_LOCK, record.bits);
			continue;
		}
		if (UNLIKELY(record.time < clear_from) ||
		    (UNLIKELY(!thread) && !(thread = find_thread(pass, BITS_GET(BITS_TID, record.bits)))))
			break;
		clear_from = record.time + 1;
		if (!is_switch) {
			decode_waking(&event, record, cpu);
			stamp(&thread->woken, moment, event.waking.target_cpu);
			rows_add_waking(&rows, record.time, &event, name_of(bundle, thread, event.tid));
			continue;
		}
		decode_switch(&event, record, cpu);
		event.sw.lock = lock;
		lock = 0;
		stamp(&running->out, moment, BITS_GET(BITS_SWITCH_STATE, record.bits));
		stamp(&thread->in, moment, BITS_GET(BITS_PRIO, record.bits));
		rows_add_switch(&rows, record.time, &event, name_of(bundle, thread, event.tid));
		switches++;
		running = thread;
		expected = BITS_PUT(BITS_SWITCH_PREV_TID, event.tid);
		last_switch = &records[done];
	}
	if (last_switch) {
		pass->last_switch = *last_switch;
		pass->current = (int32_t)BITS_GET(BITS_TID, last_switch->bits);
		pass->running = running;
	}
	if (rows.room != bundle->rows.room)
		pass->last_row = clear_from - 1;
	pass->clear_from = clear_from;
	pass->step->switches += switches;
	pass->step->other_rows += bundle->rows.room - rows.room - switches;
	pass->stream->notes.lock = lock;
	bundle->rows = rows;
	return done;
}

/* Looking the threads up apart from the rest lets their cache misses overlap. */
static void look_up_threads(struct pass *pass, const struct record *records, struct seen_thread **threads,
			    size_t count)
{
	const struct map table = pass->encoder->seen.by_tid;

	for (size_t i = 0; table.count > THREADS_THAT_STAY_CACHED && i < count; i++)
		__builtin_prefetch(&table.slots[map_home(&table, BITS_GET(BITS_TID, records[i].bits))]);
	for (size_t i = 0; i < count; i++) {
		uint64_t tid = BITS_GET(BITS_TID, records[i].bits);

		threads[i] = tid ? map_get(&table, tid) : &pass->idle;
		__builtin_prefetch(threads[i], 1);
	}
}

static void take_batch(struct pass *pass, const struct record *records, size_t count)
{
	struct seen_thread *threads[ROWS_PER_BATCH];

	look_up_threads(pass, records, threads, count);
	for (size_t done = 0;
	     (done += take_run(pass, records + done, threads + done, count - done)) < count;) {
		if (records[done].time >= pass->next_stop)
			pass_stops(pass, records[done].time);
		else
			take_slowly(pass, records[done++]);
	}
}

static void pack(struct encoder *encoder)
{
	if (!schedscope_stream_size(encoder->out.bytes))
		return;
	if (ARRAY_RESERVE(encoder->jobs, encoder->job_capacity, encoder->job_count + 1))
		encoder->jobs[encoder->job_count++] =
			sink_pack(encoder->sink, encoder->out.bytes, &encoder->out.noise,
				  (struct window_part_label){ WINDOW_PART_CHUNK, 0, 0 });
	else
		encoder->out_of_memory = true;
}

static void flush_bundle(struct encoder *encoder, uint16_t cpu)
{
	if (schedscope_stream_size(encoder->out.bytes) + bundle_size_bound(&encoder->bundle) >
	    LARGEST_PACKET_RUN)
		pack(encoder);
	bundle_flush(&encoder->bundle, cpu, &encoder->out);
}

static void begin_pass(struct pass *pass)
{
	const struct model *model = pass->encoder->model;
	const struct task *current = model_current(model, pass->cpu);

	pass->clear_from = current ? pass->step->next_time : UINT64_MAX;
	pass->current = current && current->kind < TASK_LOST ? current->tid : TID_UNKNOWN;
	if (current)
		pass->idle.comm = model->cpus[pass->cpu]->idle.comm;
	if (pass->current != TID_UNKNOWN)
		pass->running = find_thread(pass, (uint64_t)pass->current);
}

static void take_cpu(struct encoder *encoder, struct cpu_step *step, uint16_t cpu)
{
	struct cpu_stream *stream = &encoder->streams->cpus[cpu];
	struct pass pass = { .encoder = encoder, .step = step, .stream = stream, .cpu = cpu };
	struct bundle *bundle = &encoder->bundle;

	begin_pass(&pass);
	for (size_t done = 0, count; done < step->records; done += count) {
		count = MIN(step->records - done, ROWS_PER_BATCH);
		if (!bundle_make_room(bundle, (uint32_t)count))
			break;
		while (!bundle->id)
			bundle->id = ++encoder->bundles_opened;
		take_batch(&pass, stream->queue + stream->first + done, count);
		if (done + count == step->records || bundle_size_bound(bundle) >= CHUNK_SIZE)
			flush_bundle(encoder, cpu);
	}
	pass_stops(&pass, UINT64_MAX);
	stream_drop(stream, step->records);
	step->catch_up = catch_up_of(&pass);
	encoder->out_of_memory |= bundle->out_of_memory;
}

void encoder_run(struct encoder *encoder, struct cpu_step *steps, uint32_t first, uint32_t end)
{
	for (uint32_t cpu = first; cpu < end; cpu++)
		if (steps[cpu].records)
			take_cpu(encoder, &steps[cpu], (uint16_t)cpu);
	pack(encoder);
}

bool encoder_init(struct encoder *encoder, const struct model *model, struct streams *streams,
		  struct sink *sink)
{
	*encoder = (struct encoder){ .model = model, .streams = streams, .sink = sink };
	encoder->out.bytes = schedscope_stream_new_heap(0);
	return encoder->out.bytes;
}

void encoder_release(struct encoder *encoder)
{
	seen_release(&encoder->seen);
	bundle_release(&encoder->bundle);
	schedscope_stream_free(encoder->out.bytes);
	free(encoder->jobs);
}
