#include "capture/sched_decoder.h"

_Static_assert((int)CONTEXT_HARD_IRQ == WAKE_HARD_IRQ && (int)CONTEXT_SOFT_IRQ == WAKE_SOFT_IRQ &&
		       (int)CONTEXT_TIMER == WAKE_TIMER && (int)CONTEXT_UNKNOWN == WAKE_UNKNOWN &&
		       (int)CONTEXT_NETWORK == WAKE_NETWORK && (int)CONTEXT_BY_SENDER == WAKE_BY_SENDER,
	       "a record's context is copied as it is");

_Static_assert((int)SOURCE_TIMER == INTERRUPT_TIMER && (int)SOURCE_SOFTIRQ == INTERRUPT_SOFTIRQ,
	       "and so is its source");

_Static_assert((int)RECORD_DETOUR_STEAL == DETOUR_STEAL && (int)RECORD_DETOUR_RECLAIM == DETOUR_RECLAIM &&
		       (int)RECORD_DETOUR_COMPACTION == DETOUR_COMPACTION,
	       "and the kind of a detour");

static void hide_if_marked(struct event *event, struct record record)
{
	if (BITS_GET(BITS_HIDDEN, record.bits)) {
		event->tid = TID_FILTERED + event->cpu;
		event->sw.prio = PRIO_DEFAULT;
	}
}

/*
 * Decodes a switch with notes before it, or a record of a rare kind. Returns the position after its events.
 */
static struct event *decode_slowly(struct switch_notes *notes, struct event *event, struct record record,
				   uint16_t cpu)
{
	switch (BITS_GET(BITS_KIND, record.bits)) {
	case RECORD_SWITCH:
		if (notes->throttle) {
			begin_event(event, record, EVENT_THROTTLE_CLOCK, cpu);
			event->throttle_clock.ns = BITS_GET(BITS_THROTTLE_CLOCK, notes->throttle) << 10;
			event->throttle_clock.group =
				(uint32_t)BITS_GET(BITS_THROTTLE_GROUP, notes->throttle);
			event++;
		}
		decode_switch(event, record, cpu);
		hide_if_marked(event, record);
		if (BITS_GET(BITS_SWITCH_PREV_HIDDEN, record.bits))
			event->sw.prev_tid = TID_FILTERED + cpu;
		event->sw.lock = notes->lock;
		*notes = (struct switch_notes){ 0 };
		if (BITS_GET(BITS_SWITCH_IO_WAIT, record.bits)) {
			begin_event(++event, record, EVENT_IO_WAIT, cpu);
			event->tid = event[-1].sw.prev_tid;
		}
		return event + 1;
	case RECORD_INTERRUPT:
		*event = (struct event){ .time = record.time, .kind = EVENT_INTERRUPT, .cpu = cpu };
		event->interrupt.ns = BITS_GET(BITS_INTERRUPT_NS, record.bits);
		event->interrupt.source = (uint16_t)BITS_GET(BITS_INTERRUPT_SOURCE, record.bits);
		event->interrupt.paused_ns = (uint32_t)BITS_GET(BITS_INTERRUPT_PAUSES, record.bits) << 7;
		event->interrupt.number = (uint16_t)BITS_GET(BITS_INTERRUPT_NUMBER, record.bits);
		return event + 1;
	case RECORD_MIGRATE:
		decode_migration(event, record, cpu);
		return event + 1;
	case RECORD_NOTE_RUNNING:
		begin_event(event, record, EVENT_RUNNING, cpu);
		event->sw.prio = prio_of(record.bits);
		hide_if_marked(event, record);
		return event + 1;
	case RECORD_NOTE_THROTTLE_START:
		*event = (struct event){ .time = record.time, .kind = EVENT_THROTTLE_START, .cpu = cpu };
		event->throttle_start.ago = BITS_GET(BITS_THROTTLE_AGO, record.bits) << 12;
		event->throttle_start.to_refill = (uint32_t)BITS_GET(BITS_THROTTLE_TO_REFILL, record.bits)
						  << 11;
		event->throttle_start.period = (uint32_t)BITS_GET(BITS_THROTTLE_PERIOD, record.bits) << 11;
		return event + 1;
	case RECORD_NOTE_DETOUR:
		begin_event(event, record, EVENT_DETOUR, cpu);
		event->detour.ns = BITS_GET(BITS_DETOUR_NS, record.bits);
		event->detour.kind = (uint8_t)BITS_GET(BITS_DETOUR_KIND, record.bits);
		return event + 1;
	case RECORD_NOTE_RT_LIMIT:
		begin_event(event, record, EVENT_THROTTLED, cpu);
		event->flags =
			BITS_GET(BITS_LIMIT_IS_DEADLINE, record.bits) ? THROTTLE_DEADLINE : THROTTLE_REALTIME;
		event->throttled.ns = BITS_GET(BITS_LIMIT_LENGTH, record.bits) << LIMIT_UNIT_SHIFT;
		event->throttled.ended_ago = BITS_GET(BITS_LIMIT_AGO, record.bits) << LIMIT_UNIT_SHIFT;
		return event + 1;
	case RECORD_NOTE_LOCK:
		notes->lock = (uint32_t)BITS_GET(BITS_LOCK, record.bits);
		return event;
	case RECORD_NOTE_THROTTLE:
		notes->throttle = record.bits;
		return event;
	case RECORD_NOTE_GAP:
		*notes = (struct switch_notes){ 0 };
		return event;
	default:
		return event;
	}
}

struct event *decode_records(struct switch_notes *notes, struct event *event, const struct record *records,
			     size_t count, uint16_t cpu)
{
	bool plain = false; /* It is true while no note waits for the next switch. */

	for (const struct record *record = records; record < records + count; record++) {
		uint64_t kind = BITS_GET(BITS_KIND, record->bits);

		if (kind == RECORD_SWITCH && plain && !BITS_GET(BITS_SWITCH_UNUSUAL, record->bits)) {
			decode_switch(event++, *record, cpu);
		} else if (kind == RECORD_WAKING) {
			decode_waking(event++, *record, cpu);
		} else {
			event = decode_slowly(notes, event, *record, cpu);
			plain = kind == RECORD_SWITCH;
		}
	}
	return event;
}
