#include "apps/records.h"

#include <string.h>

#include "base/macros.h"

static const enum app_kind kinds[] = {
	[SHM_BEGIN] = APP_BEGIN,	 [SHM_END] = APP_END,
	[SHM_MARKER] = APP_MARKER,	 [SHM_COUNTER] = APP_COUNTER,
	[SHM_FLOW_STEP] = APP_FLOW_STEP, [SHM_FLOW_END] = APP_FLOW_END,
	[SHM_TRIGGER] = APP_TRIGGER,
};

static uint64_t time_of(const struct app_destination *to, const struct app_writer *writer)
{
	return MIN(MAX(writer->last_time, to->earliest), MAX(to->latest, to->earliest));
}

static void push(const struct app_destination *to, const struct app_writer *writer, struct app_event *app)
{
	if (!app) {
		to->sorter->out_of_memory = true;
		return;
	}
	app->claimed_pid = writer->pid;
	app->may_trigger = to->may_trigger;
	sorter_push(to->sorter, to->lane,
		    &(struct event){
			    .time = time_of(to, writer), .kind = EVENT_APP, .tid = writer->tid, .app = app });
}

void app_records_add_loss(const struct app_destination *to, const struct app_writer *writer, uint64_t count)
{
	push(to, writer,
	     app_event_new(&(struct app_draft){ .kind = APP_LOSS, .number = MIN(count, UINT32_MAX) }));
}

static void push_task(const struct app_destination *to, const struct app_writer *writer, enum event_kind kind,
		      struct comm name)
{
	struct task_info *info = to->describes_threads ? task_info_new(NULL, 0) : NULL;

	if (!info)
		return;
	info->pid = writer->pid;
	info->comm = name;
	info->has_comm = true;
	sorter_push(to->sorter, to->lane,
		    &(struct event){ .time = time_of(to, writer),
				     .kind = (uint8_t)kind,
				     .tid = writer->tid,
				     .info = info });
}

void app_records_describe(const struct app_destination *to, const struct app_writer *writer, const char *name,
			  size_t size)
{
	push_task(to, writer, EVENT_DESCRIBE, comm_from(name, size));
}

static bool read_values(struct app_draft *draft, struct app_draft_value *values, size_t count,
			const uint8_t *next, const uint8_t *end)
{
	struct shm_value value;

	for (draft->values = values; draft->count < count;
	     next += shm_padded(value.name_size + value.text_size)) {
		if (draft->count == SHM_MOST_VALUES || (size_t)(end - next) < sizeof(value))
			return false;
		memcpy(&value, next, sizeof(value));
		next += sizeof(value);
		if ((size_t)(end - next) < shm_padded(value.name_size + value.text_size) ||
		    value.status >= VALUE_STATUS_COUNT)
			return false;
		values[draft->count++] =
			(struct app_draft_value){ { next, value.name_size },
						  { next + value.name_size, value.text_size },
						  value.number,
						  value.status };
	}
	return true;
}

static bool decode(const struct app_destination *to, struct app_writer *writer, struct shm_record record,
		   const uint8_t *bytes)
{
	const uint8_t *name = bytes + sizeof(record), *rest = name + shm_padded(record.name_size),
		      *end = bytes + record.size;
	struct app_draft_value values[SHM_MOST_VALUES];

	writer->last_time = MIN(MAX(writer->last_time, record.time - writer->clock_offset), to->latest);
	if (record.kind == SHM_THREAD) {
		writer->tid = (int32_t)record.number;
		app_records_describe(to, writer, (const char *)name, record.name_size);
	}
	if (record.kind == SHM_EXIT && writer->tid != writer->pid)
		push_task(to, writer, EVENT_FREE, (struct comm){ 0 });
	if (!record.kind || record.kind >= ARRAY_SIZE(kinds))
		return record.kind;

	struct app_draft draft = { .kind = kinds[record.kind], .name = { name, record.name_size } };

	if (record.kind == SHM_FLOW_STEP || record.kind == SHM_FLOW_END) {
		if ((size_t)(end - rest) < sizeof(draft.number))
			return false;
		memcpy(&draft.number, rest, sizeof(draft.number));
	} else if (!read_values(&draft, values, record.number, rest, end) ||
		   (record.kind == SHM_COUNTER && draft.count != 1)) {
		return false;
	}
	push(to, writer, app_event_new(&draft));
	return true;
}

int64_t app_records_decode(const struct app_destination *to, struct app_writer *writer, const uint8_t *bytes,
			   size_t size)
{
	struct shm_record record;
	size_t done = 0;

	for (; size - done >= sizeof(record); done += record.size) {
		memcpy(&record, bytes + done, sizeof(record));
		if (record.size % 8 || record.size < sizeof(record) + shm_padded(record.name_size))
			return -1;
		if (record.size > size - done)
			break;
		if (!decode(to, writer, record, bytes + done))
			return -1;
	}
	return (int64_t)done;
}
