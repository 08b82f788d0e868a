/* Turns the scheduler's records into events. */
#pragma once

#include "base/macros.h"
#include "event/event.h"
#include "records.h"

/* What a CPU's notes have said about its next switch. */
struct switch_notes {
	uint64_t throttle;
	uint32_t lock;
};

static inline int16_t prio_of(uint64_t bits)
{
	return (int16_t)((int)BITS_GET(BITS_PRIO, bits) - 1);
}

static ALWAYS_INLINE void begin_event(struct event *event, struct record record, enum event_kind kind,
				      uint16_t cpu)
{
	*event = (struct event){
		.time = record.time,
		.kind = (uint8_t)kind,
		.cpu = cpu,
		.tid = (int32_t)BITS_GET(BITS_TID, record.bits),
	};
}

static ALWAYS_INLINE void decode_switch(struct event *event, struct record record, uint16_t cpu)
{
	begin_event(event, record, EVENT_SWITCH, cpu);
	event->sw.prev_tid = (int32_t)BITS_GET(BITS_SWITCH_PREV_TID, record.bits);
	event->sw.prev_state = (uint16_t)(1U << BITS_GET(BITS_SWITCH_STATE, record.bits) >> 1);
	event->sw.prio = prio_of(record.bits);
}

static ALWAYS_INLINE void decode_waking(struct event *event, struct record record, uint16_t cpu)
{
	begin_event(event, record, EVENT_WAKING, cpu);
	event->waking.prio = prio_of(record.bits);
	event->waking.target_cpu = (uint16_t)BITS_GET(BITS_CPU, record.bits);
	event->waking.context = (uint16_t)BITS_GET(BITS_WAKING_CONTEXT, record.bits);
}

static ALWAYS_INLINE void decode_migration(struct event *event, struct record record, uint16_t cpu)
{
	begin_event(event, record, EVENT_MIGRATE, cpu);
	event->migrate.prio = prio_of(record.bits);
	event->migrate.from = (uint16_t)BITS_GET(BITS_CPU, record.bits);
	event->migrate.to = (uint16_t)BITS_GET(BITS_MIGRATE_TO, record.bits);
}

/*
 * Needs room for two events for each record and one more. Returns the position after the last event.
 * Notes of served requests give none.
 */
struct event *decode_records(struct switch_notes *notes, struct event *event, const struct record *records,
			     size_t count, uint16_t cpu);
