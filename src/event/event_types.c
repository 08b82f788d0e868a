#include "event/event_types.h"

#include <endian.h>
#include <string.h>

#define FIELD(name, member, ...)                                                                             \
	{                                                                                                    \
		name, offsetof(struct event, member), sizeof(((struct event *)NULL)->member), __VA_ARGS__    \
	}
#define NUMBER(name, member) FIELD(name, member, EVENT_FIELD_NUMBER, 0, 0)
#define CHOICE(name, member, highest) FIELD(name, member, EVENT_FIELD_NUMBER, 0, highest)
#define STRING(name, member) FIELD(name, member, EVENT_FIELD_STRING, 0, 0)
#define FLAG(name, flag) FIELD(name, flags, EVENT_FIELD_FLAG, flag, 0)

/* Traces store these names, and docs/trace-format.md lists them. */
static const struct event_type types[EVENT_KIND_COUNT] = {
	[EVENT_SWITCH] = { .group = "sched", .name = "sched_switch" },
	[EVENT_WAKING] = { .group = "sched", .name = "sched_waking" },
	[EVENT_MIGRATE] = { .group = "sched", .name = "sched_migrate_task" },
	[EVENT_NEW_TASK] = { .group = "task", .name = "task_newtask" },
	[EVENT_RENAME] = { .group = "task", .name = "task_rename" },
	[EVENT_EXEC] = { .group = "sched", .name = "sched_process_exec" },
	[EVENT_EXIT] = { .group = "sched", .name = "sched_process_exit" },
	[EVENT_FREE] = { .group = "sched", .name = "sched_process_free" },
	[EVENT_LOSS] = { .name = "schedscope_lost",
			 .fields = { NUMBER("events", loss.events), NUMBER("switches", loss.switches),
				     FLAG("gap", EVENT_GAP) } },
	[EVENT_TRACEPOINT_LOSS] = { .name = "schedscope_lost_tracepoint",
				    .fields = { STRING("name", tracepoint_loss.name),
						NUMBER("events", tracepoint_loss.events),
						NUMBER("within_us", tracepoint_loss.span_us) } },
	[EVENT_THROTTLED] = { .name = "schedscope_throttled",
			      .fields = { NUMBER("pid", tid), NUMBER("throttled_ns", throttled.ns),
					  NUMBER("ended_ns_ago", throttled.ended_ago),
					  CHOICE("limit", flags, THROTTLE_REALTIME) } },
	[EVENT_DETOUR] = { .name = "schedscope_detour",
			   .fields = { NUMBER("pid", tid), NUMBER("duration_ns", detour.ns),
				       CHOICE("kind", detour.kind, DETOUR_COMPACTION) } },
	[EVENT_SERVED] = { .name = "schedscope_served",
			   .fields = { NUMBER("pid", tid), STRING("device", served.device),
				       NUMBER("requests", served.requests), NUMBER("bytes", served.bytes) } },
	[EVENT_INTERRUPT] = { .name = "schedscope_interrupt",
			      .fields = { NUMBER("duration_ns", interrupt.ns),
					  NUMBER("paused_ns", interrupt.paused_ns),
					  NUMBER("source", interrupt.source),
					  NUMBER("number", interrupt.number) } },
};

_Static_assert(__BYTE_ORDER == __LITTLE_ENDIAN, "a member is copied as the low bytes of a value");

const struct event_type *event_type_of(enum event_kind kind)
{
	return &types[kind];
}

uint64_t event_field_get(const struct event *event, const struct event_field *field)
{
	uint64_t value = 0;

	memcpy(&value, (const char *)event + field->offset, field->size);
	return field->kind == EVENT_FIELD_FLAG ? (value & field->flag) != 0 : value;
}

void event_field_set(struct event *event, const struct event_field *field, uint64_t value)
{
	if (field->kind == EVENT_FIELD_FLAG)
		event->flags |= value ? field->flag : 0;
	else
		memcpy((char *)event + field->offset, &value, field->size);
}
