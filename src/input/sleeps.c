/* Translates the facts of sleeps, and the states of threads that were found asleep. */
#include "base/units.h"
#include "input/translator.h"

/* A trace can name any number of files, and must still open. */
#define OBJECTS_LIMIT (16 * MIB)

enum {
	OBJECT_SIZE_LIMIT = 4096,
	KNOWN_FLAGS = 2 * SLEEP_ONGOING - 1
};

/* Returns 0 for no name, and sets *is_left_out if there is no room for it. */
static uint32_t translate_object(struct translator *translator, ProtobufCBinaryData text, bool *is_left_out)
{
	struct string_pool *pool = &translator->model->strings;
	size_t before = pool->bytes;
	uint32_t id;

	text.len = translate_cut(translator, text.len, OBJECT_SIZE_LIMIT);
	if (!text.len)
		return 0;
	if (translator->object_bytes >= OBJECTS_LIMIT) {
		id = string_pool_find(pool, (const char *)text.data, text.len);
		*is_left_out |= !id;
		return id;
	}
	id = translate_string(translator, text);
	translator->object_bytes += pool->bytes - before;
	return id;
}

void translate_interned_sleep(struct translator *translator, uint64_t iid, const Pb__SleepFacts *in)
{
	struct sleep_facts *facts = translate_entry(translator, &translator->sleeps, iid, sizeof(*facts));
	bool is_left_out = false;

	if (!facts)
		return;
	translator->left_out[LEFT_OUT_UNKNOWN_FIELDS] +=
		in->kind >= SLEEP_KIND_COUNT || in->flags > KNOWN_FLAGS;
	*facts = (struct sleep_facts){
		.kind = (uint8_t)(in->kind < SLEEP_KIND_COUNT ? in->kind : SLEEP_OTHER),
		.flags = (uint16_t)(in->flags & KNOWN_FLAGS),
		.syscall = in->has_syscall && in->syscall <= INT32_MAX ? (int32_t)in->syscall : SYSCALL_NONE,
		.address = in->address,
	};
	facts->object = translate_object(translator, in->object, &is_left_out);
	facts->device = translate_object(translator, in->device, &is_left_out);
	translator->left_out[LEFT_OUT_OBJECT_NAMES] += is_left_out;
}

bool translate_sleep_facts(struct translator *translator, const Pb__SchedBlockedReason *in,
			   struct event event)
{
	const struct sleep_facts *facts = map_get(&translator->sleeps, in->caller);

	if (!facts)
		return false;
	event.kind = EVENT_SLEEP_FACTS;
	event.tid = in->pid;
	event.sleep_facts = malloc(sizeof(*facts));
	if (!event.sleep_facts) {
		translator->model->out_of_memory = true;
		return true;
	}
	*event.sleep_facts = *facts;
	event.sleep_facts->late_ns = MIN(in->late_ns, event.time);
	translate_push(translator, translate_lane(event.cpu, LANE_FULL_EVENTS), &event);
	return true;
}

void translate_task_state(struct translator *translator, uint64_t time, const Pb__TaskState *in,
			  uint8_t flags)
{
	static const uint16_t states[] = { [TASK_STATE_SLEEPING] = SWITCH_SLEEPING,
					   [TASK_STATE_BLOCKED] = SWITCH_BLOCKED,
					   [TASK_STATE_STOPPED] = SWITCH_STOPPED };

	if (in->state >= ARRAY_SIZE(states) || !states[in->state] || in->tid <= 0 || in->tid >= TID_LOST ||
	    (uint32_t)in->cpu >= TRACE_MAX_CPUS) {
		translator->left_out[LEFT_OUT_UNKNOWN_RECORDS]++;
		return;
	}
	translate_push(translator, LANE_TREES,
		       &(struct event){ .time = time,
					.kind = EVENT_ASLEEP,
					.flags = flags,
					.cpu = (uint16_t)in->cpu,
					.tid = (int32_t)in->tid,
					.sw = { .prev_state = states[in->state], .lock = in->lock } });
}
