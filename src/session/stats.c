#include "session/stats.h"

#include "base/text.h"
#include "base/units.h"

enum {
	TRACEPOINTS_NAMED = 5
};

struct schedscope_capture_stats session_stats(const struct session *session)
{
	const struct programs *programs = &session->capture.programs;
	struct writer_stats trace =
		session->writer ? writer_stats(session->writer) : (struct writer_stats){ 0 };
	struct schedscope_capture_stats stats = {
		.size = sizeof(stats),
		.duration_ns = trace.end - trace.start,
		.events = trace.events,
		.switches = trace.switches,
		.lost_events = trace.lost_events,
		.lost_switches = trace.lost_switches,
		.missed_switches = trace.missed_switches,
		.bytes_written = session->sink ? sink_bytes_written(session->sink) : 0,
		.buffer_bytes = programs->event_ring.size + programs->task_ring.size +
				programs->tracepoint_ring.size + programs->stack_ring.size,
		.cpus = session->machine.cpus,
		.size_limit_reached = trace.full,
		.whole_stacks = trace.stacks[ENDING_WHOLE],
		.lost_stacks = trace.lost_stacks,
		.app_events = trace.app_events,
		.lost_app_events = trace.lost_app_events,
	};

	for (uint32_t group = 0; group < programs->group_ring_count; group++)
		stats.buffer_bytes += programs->group_rings[group].size;
	for (size_t ending = 0; ending < ENDING_COUNT; ending++)
		stats.stacks += trace.stacks[ending];
	return stats;
}

/* Losses come from the writer, since the model hears a little more than a file at its size limit holds. */
void session_count_left_out(const struct session *session, struct ledger *ledger)
{
	struct schedscope_capture_stats stats = session_stats(session);

	ledger_add(ledger, LEFT_OUT_EVENTS, stats.lost_events);
	ledger_add(ledger, LEFT_OUT_STACKS, stats.lost_stacks);
	ledger_add(ledger, LEFT_OUT_APP_EVENTS, stats.lost_app_events);
	for (enum left_out row = LEFT_OUT_OTHER; row < LEFT_OUT_COUNT; row++)
		ledger_add(ledger, row, ledger_get(&session->model.ledger, row));
}

static struct tracepoint_counts rank_tracepoints(const struct tracepoint_set *set, bool by_truncation)
{
	struct ranked {
		const char *path;
		uint64_t count;
	} largest[TRACEPOINTS_NAMED + 1] = { 0 };
	struct tracepoint_counts counts = { 0 };
	size_t affected = 0;

	for (size_t i = 0; i < set->count; i++) {
		const struct selected_tracepoint *event = &set->events[i];
		struct ranked entry = { event->path, by_truncation ? event->truncated : event->reported };
		size_t place = TRACEPOINTS_NAMED;

		affected += entry.count > 0;
		counts.total += entry.count;
		for (; place && largest[place - 1].count < entry.count; place--)
			largest[place] = largest[place - 1];
		largest[place] = entry;
	}
	for (size_t i = 0; i < MIN(affected, TRACEPOINTS_NAMED); i++)
		text_append(counts.largest, sizeof(counts.largest), "%s%s of %s", i ? ", " : "",
			    units_count(largest[i].count).text, largest[i].path);
	if (affected > TRACEPOINTS_NAMED)
		text_append(counts.largest, sizeof(counts.largest), ", and fewer of %zu more",
			    affected - TRACEPOINTS_NAMED);
	return counts;
}

struct tracepoint_counts session_lost_tracepoints(const struct session *session)
{
	return rank_tracepoints(&session->capture.tracepoints, false);
}

struct tracepoint_counts session_truncated_tracepoints(const struct session *session)
{
	return rank_tracepoints(&session->capture.tracepoints, true);
}

uint64_t session_skipped_tracepoints(const struct session *session)
{
	const struct tracepoint_set *set = &session->capture.tracepoints;
	uint64_t count = 0;

	for (size_t i = 0; i < set->count; i++)
		count += set->events[i].skipped;
	return count;
}
