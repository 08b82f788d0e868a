#include "apps/records.h"

#include <string.h>

#include "base/macros.h"

static const enum app_kind kinds[] = {
	[SHM_BEGIN] = APP_BEGIN,	 [SHM_END] = APP_END,
	[SHM_MARKER] = APP_MARKER,	 [SHM_COUNTER] = APP_COUNTER,
	[SHM_FLOW_STEP] = APP_FLOW_STEP, [SHM_FLOW_END] = APP_FLOW_END,
	[SHM_TRIGGER] = APP_TRIGGER,
};

static uint64_t event_time(const struct app_destination *to, const struct app_writer *writer)
{
	return MIN(MAX(writer->last_time, to->earliest), MAX(to->latest, to->earliest));
}

/* The events of one call of app_records_decode(), built in place in the sorter. */
struct batch {
	const struct app_destination *to;
	struct app_writer *writer;
	struct event *next;
	uint64_t late;
};

static struct app_event *set_origin(const struct app_destination *to, const struct app_writer *writer,
				    struct app_event *app)
{
	if (app) {
		app->claimed_pid = writer->pid;
		app->may_trigger = to->may_trigger;
	}
	to->sorter->out_of_memory |= !app;
	return app;
}

/*
 * The event is filled member by member, since copying a whole struct that was just built stalls the
 * processor.
 */
static ALWAYS_INLINE void fill_event(struct event *event, const struct app_destination *to,
				     const struct app_writer *writer, struct app_event *app)
{
	event->time = event_time(to, writer);
	event->kind = EVENT_APP;
	event->flags = to->hides_threads || writer->last_time < to->start ? APP_MAY_STRAY : 0;
	event->cpu = 0;
	event->tid = writer->tid;
	event->app = app;
}

void app_records_add_loss(const struct app_destination *to, const struct app_writer *writer, uint64_t count)
{
	if (!count)
		return;

	struct app_builder builder = { .kind = APP_LOSS, .number = count };
	struct event event = { 0 };

	fill_event(&event, to, writer, set_origin(to, writer, app_arena_add(to->arena, &builder)));
	if (event.app)
		sorter_push(to->sorter, to->lane, &event);
}

static bool task_event_of(const struct app_destination *to, const struct app_writer *writer,
			  enum event_kind kind, struct comm name, struct event *event)
{
	struct task_info *info = to->describes_threads ? task_info_new(NULL, 0) : NULL;

	if (!info)
		return false;
	info->pid = writer->pid;
	info->comm = name;
	info->has_comm = true;
	*event = (struct event){
		.time = event_time(to, writer), .kind = (uint8_t)kind, .tid = writer->tid, .info = info
	};
	return true;
}

void app_records_describe(const struct app_destination *to, const struct app_writer *writer, const char *name,
			  size_t size)
{
	struct event event;

	if (task_event_of(to, writer, EVENT_DESCRIBE, comm_from(name, size), &event))
		sorter_push(to->sorter, to->lane, &event);
}

static bool read_values(struct app_builder *builder, struct app_builder_value *values, size_t count,
			const uint8_t *next, const uint8_t *end)
{
	struct shm_value value;

	for (builder->values = values; builder->count < count;
	     next += shm_padded(value.name_size + value.text_size)) {
		if (builder->count == SHM_MOST_VALUES || (size_t)(end - next) < sizeof(value))
			return false;
		memcpy(&value, next, sizeof(value));
		next += sizeof(value);
		if ((size_t)(end - next) < shm_padded(value.name_size + value.text_size) ||
		    value.status >= VALUE_STATUS_COUNT)
			return false;
		values[builder->count++] =
			(struct app_builder_value){ { next, value.name_size },
						    { next + value.name_size, value.text_size },
						    value.number,
						    value.status };
	}
	return true;
}

/* Returns whether the record can have that time. */
static ALWAYS_INLINE bool take_time(const struct app_destination *to, struct app_writer *writer,
				    uint64_t time)
{
	bool is_timely =
		time <= to->latest && (time >= to->earliest || time < to->start || writer->may_be_overtaken);

	writer->may_be_overtaken = false;
	writer->last_time = MIN(MAX(writer->last_time, time), to->latest);
	return is_timely;
}

static void add_builder(struct batch *batch, const struct app_builder *builder)
{
	struct app_event *app =
		set_origin(batch->to, batch->writer, app_arena_add(batch->to->arena, builder));

	if (app)
		fill_event(batch->next++, batch->to, batch->writer, app);
}

/* Returns whether to add the event. A section whose beginning is late goes whole; a late end is partial. */
static ALWAYS_INLINE bool admit(struct batch *batch, enum app_kind kind, bool is_timely)
{
	struct app_writer *writer = batch->writer;
	bool is_kept = is_timely || kind == APP_TRIGGER;

	if (kind == APP_BEGIN) {
		writer->skipped = writer->skipped << 1 | !is_kept;
	} else if (kind == APP_END) {
		is_kept = !(writer->skipped & 1);
		writer->skipped >>= 1;
		if (UNLIKELY(is_kept && !is_timely)) {
			add_builder(batch, &(struct app_builder){ .kind = APP_END, .is_partial = true });
			return false;
		}
	}
	batch->late += !is_kept;
	return is_kept;
}

static bool decode_long(struct batch *batch, struct shm_record record, const uint8_t *bytes)
{
	const uint8_t *name = bytes + sizeof(record), *rest = name + shm_padded(record.name_size),
		      *end = bytes + record.size;
	struct app_builder_value values[SHM_MOST_VALUES];
	struct app_writer *writer = batch->writer;
	bool is_timely = take_time(batch->to, writer, record.time - writer->clock_offset);

	if (record.kind == SHM_THREAD) {
		writer->tid = (int32_t)record.number;
		batch->next += task_event_of(batch->to, writer, EVENT_DESCRIBE,
					     comm_from(name, record.name_size), batch->next);
	}
	if (record.kind == SHM_EXIT) {
		writer->skipped = 0;
		if (writer->tid != writer->pid)
			batch->next +=
				task_event_of(batch->to, writer, EVENT_FREE, (struct comm){ 0 }, batch->next);
	}
	if (!record.kind || record.kind >= ARRAY_SIZE(kinds))
		return record.kind;

	struct app_builder builder = { .kind = kinds[record.kind], .name = { name, record.name_size } };

	if (record.kind == SHM_FLOW_STEP || record.kind == SHM_FLOW_END) {
		if ((size_t)(end - rest) < sizeof(builder.number))
			return false;
		memcpy(&builder.number, rest, sizeof(builder.number));
	} else if (!read_values(&builder, values, record.number, rest, end) ||
		   (record.kind == SHM_COUNTER && builder.count != 1)) {
		return false;
	}
	if (admit(batch, builder.kind, is_timely))
		add_builder(batch, &builder);
	return true;
}

static struct app_event *load_short_event(const struct batch *batch, struct app_names names, size_t code)
{
	struct app_writer *writer = batch->writer;
	struct shm_name name = { 0 };

	if (code != SHM_SHORT_END &&
	    (!names.fetch(names.context, code, &name) || !name.size || name.size > sizeof(name.text)))
		return NULL;
	if (!writer->short_events &&
	    !(writer->short_events = calloc(SHM_SHORT_END + 1, sizeof(struct app_event *))))
		return NULL;

	struct app_builder builder = { .kind = code == SHM_SHORT_END ? APP_END : APP_BEGIN,
				       .name = { (const uint8_t *)name.text, name.size } };

	return writer->short_events[code] = set_origin(batch->to, writer, app_event_new_shared(&builder));
}

static ALWAYS_INLINE bool decode_short(struct batch *batch, struct app_names names, uint64_t word)
{
	const unsigned spare_bits = 64 - SHM_SHORT_TIME_BITS;
	const struct app_destination *to = batch->to;
	struct app_writer *writer = batch->writer;
	size_t code = (word & ~SHM_SHORT) >> SHM_SHORT_TIME_BITS;
	/*
	 * The record holds only the low bits of its time. Of all the times that end in them, take the nearest
	 * to the present.
	 */
	int64_t from_now = (int64_t)((word - writer->clock_offset - to->latest) << spare_bits) >> spare_bits;

	if (code > SHM_SHORT_END)
		return false;

	struct app_event *app = writer->short_events ? writer->short_events[code] : NULL;

	if (UNLIKELY(!app) && !(app = load_short_event(batch, names, code)))
		return false;
	if (admit(batch, app->kind, take_time(to, writer, to->latest + (uint64_t)from_now)))
		fill_event(batch->next++, to, writer, app_event_share(app));
	return true;
}

static int64_t decode_all(struct batch *batch, struct app_names names, const uint8_t *bytes, size_t size)
{
	struct shm_record record;
	size_t done = 0;

	for (uint64_t word; size - done >= sizeof(word);) {
		memcpy(&word, bytes + done, sizeof(word));
		if (word & SHM_SHORT) {
			if (!decode_short(batch, names, word))
				return -1;
			done += sizeof(word);
			continue;
		}
		if (size - done < sizeof(record))
			break;
		memcpy(&record, bytes + done, sizeof(record));
		if (record.size % 8 || record.size < sizeof(record) + shm_padded(record.name_size))
			return -1;
		if (record.size > size - done)
			break;
		if (!decode_long(batch, record, bytes + done))
			return -1;
		done += record.size;
	}
	return (int64_t)done;
}

int64_t app_records_decode(const struct app_destination *to, struct app_writer *writer,
			   struct app_names names, const uint8_t *bytes, size_t size)
{
	struct batch batch = { to, writer, sorter_reserve(to->sorter, to->lane, size / sizeof(uint64_t)), 0 };

	if (!batch.next)
		return -1;

	int64_t done = decode_all(&batch, names, bytes, size);

	sorter_commit(to->sorter, to->lane, batch.next);
	app_records_add_loss(to, writer, batch.late);
	return done;
}

void app_writer_release(struct app_writer *writer)
{
	for (size_t code = 0; writer->short_events && code <= SHM_SHORT_END; code++)
		if (writer->short_events[code])
			app_event_release(writer->short_events[code]);
	free(MOVE(writer->short_events));
}
