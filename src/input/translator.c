#include "input/translator.h"

uint64_t translate_time(struct translator *translator, uint64_t time)
{
	if (time > LATEST_TIME)
		translator->damage = "a time that is out of range";
	return MIN(time, LATEST_TIME) + translator->shift;
}

uint64_t translate_ftrace_time(struct translator *translator, uint64_t time)
{
	return translate_time(translator, time + translator->clock.offset);
}

size_t translate_cut(struct translator *translator, size_t length, size_t limit)
{
	translator->left_out[LEFT_OUT_LONG_NAMES] += length > limit;
	return MIN(length, limit);
}

uint32_t translate_string(struct translator *translator, ProtobufCBinaryData text)
{
	struct string_pool *pool = &translator->model->strings;
	size_t before = pool->bytes;
	uint32_t id = translator->excess ? 0 : string_pool_intern(pool, (const char *)text.data, text.len);

	translator->model->out_of_memory |= !id;
	translate_charge(translator, (ptrdiff_t)(pool->bytes - before));
	return id;
}

void translate_push_task(struct translator *translator, size_t lane, struct event event,
			 struct task_info info, ProtobufCBinaryData text)
{
	event.info = task_info_new(text.data, (uint32_t)text.len);
	if (!event.info) {
		translator->model->out_of_memory = true;
		return;
	}
	info.text_size = event.info->text_size;
	memcpy(event.info, &info, offsetof(struct task_info, text));
	translate_push(translator, lane, &event);
}

void translate_push_left_out(struct translator *translator, uint64_t from, uint64_t to, enum left_out row,
			     uint64_t count)
{
	struct event event = {
		.time = MIN(MAX(from, translator->model->ledger_from) + 1, to),
		.kind = EVENT_LEFT_OUT,
		.left_out = { count, row },
	};

	translate_push(translator, LANE_TREES, &event);
}

void translate_flush_left_out(struct translator *translator)
{
	uint64_t time = MAX(translator->latest, translator->complete_until);

	for (enum left_out row = LEFT_OUT_OTHER; row < LEFT_OUT_COUNT; row++) {
		if (translator->left_out[row])
			translate_push_left_out(translator, time, time, row, translator->left_out[row]);
		translator->left_out[row] = 0;
	}
}
