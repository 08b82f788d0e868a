#include "perfetto/backdated.h"

#include "perfetto/full_events.h"

static bool write_gap(struct packet_stream *out, const struct backdated *item, uint64_t from)
{
	const struct event *event = &item->gap.event;
	struct task prev = { .tid = item->gap.prev_tid,
			     .prio = item->gap.prev_prio,
			     .comm = item->gap.prev_comm };
	struct task next = { .tid = event->tid, .comm = item->gap.comm };
	struct bundle bundle = { 0 };

	full_switch_add(&bundle, MAX(event->time, from) + BACKDATE_MARGIN, event, &prev, &next);
	bundle_flush(&bundle, event->cpu, out);
	bundle_release(&bundle);
	return !bundle.out_of_memory;
}

/* Stalls can overlap, so each has a track of its own. */
static void write_stall(const struct packet_stream *out, const struct mark *stall, uint64_t from)
{
	uint64_t uuid = (stall->start + ((uint64_t)stall->tid << 42)) * 0x9e3779b97f4a7c15 + stall->ns;
	uint64_t start = MAX(stall->start, from), end = MAX(stall->start + stall->ns, from);
	struct packet packet;

	schedscope_message_uint(packet_begin(&packet, out, start, TRACE_PACKET__TRACK_DESCRIPTOR),
				TRACK_DESCRIPTOR__UUID, uuid);
	schedscope_message_string(&packet.payload, TRACK_DESCRIPTOR__NAME, "Stalls");
	packet_end(&packet);
	schedscope_message_string(packet_begin_track_event(&packet, out, start, TRACK_EVENT_BEGIN, uuid),
				  TRACK_EVENT__NAME, stall->text);
	packet_end(&packet);
	packet_begin_track_event(&packet, out, end, TRACK_EVENT_END, uuid);
	packet_end(&packet);
}

bool backdated_write(struct packet_stream *out, const struct backdated *item, uint64_t from)
{
	if (item->kind == BACKDATED_GAP)
		return write_gap(out, item, from);
	write_stall(out, &item->stall, from);
	return true;
}
