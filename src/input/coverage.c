#include "input/coverage.h"

#include "base/clock.h"
#include "input/translator.h"

/* No machine is silent for so long after tracing has started, so its first events were overwritten. */
#define LONGEST_SILENCE NS_PER_S

struct sequence {
	uint64_t drops; /* How often the sequence has said that packets were dropped. */
	uint64_t valid_from;
	uint64_t first_event;
	uint32_t first_cpu;
	bool has_switches;
};

struct stream {
	struct sequence *sequence;
	uint64_t end;	/* The time of the stream's latest event; 0 before any. */
	uint64_t drops; /* What the sequence's count was at the stream's latest bundle. */
	uint16_t cpu;
};

void coverage_note_packet(struct translator *translator, const Pb__TracePacket *packet)
{
	struct coverage *coverage = &translator->coverage;
	struct sequence *sequence =
		packet->previous_packet_dropped
			? map_get(&coverage->sequences, packet->trusted_packet_sequence_id)
			: NULL;

	if (sequence)
		sequence->drops++;
	if (packet->service_event && packet->service_event->tracing_started)
		coverage->tracing_started = translate_time(translator, packet->timestamp);
	for (size_t i = 0; packet->trace_stats && i < packet->trace_stats->n_buffer_stats; i++)
		coverage->buffer_filled |= packet->trace_stats->buffer_stats[i]->chunks_discarded > 0;
}

static void add_gap(struct translator *translator, uint16_t cpu, uint64_t time, bool is_certain)
{
	struct event gap = {
		.time = time, .kind = EVENT_LOSS, .flags = EVENT_GAP, .cpu = cpu, .loss.events = is_certain
	};

	translate_push(translator, translate_lane(cpu, LANE_FULL_EVENTS), &gap);
	translator->info.machine.features |= is_certain ? FEATURE_UNCOUNTED_LOSS : 0;
}

static struct stream *stream_of(struct translator *translator, uint32_t id, uint32_t cpu)
{
	struct coverage *coverage = &translator->coverage;
	bool is_new = !map_get(&coverage->sequences, id);
	struct sequence *sequence = translate_entry(translator, &coverage->sequences, id, sizeof(*sequence));
	struct stream *stream =
		sequence ? translate_entry(translator, &coverage->streams,
					   (uint64_t)id * TRACE_MAX_CPUS + cpu, sizeof(*stream))
			 : NULL;

	if (!stream)
		return NULL;
	if (is_new)
		sequence->first_cpu = cpu;
	stream->sequence = sequence;
	stream->cpu = (uint16_t)cpu;
	return stream;
}

/* Returns the time before which a CPU's events are missing, given its first bundle; 0 if none are. */
static uint64_t missing_until(const struct coverage *coverage, const struct stream *stream,
			      const Pb__FtraceEventBundle *bundle, uint64_t previous_end, uint64_t first)
{
	if (bundle->lost_events)
		return MAX(first, previous_end);
	if (bundle->has_previous_bundle_end_timestamp || bundle->has_last_read_event_timestamp)
		return previous_end;

	/* Collectors before v44 do not say where a CPU's events begin. The CPUs up to the first in the file
	 * lost part of that round. */
	bool has_wrapped = coverage->tracing_started &&
			   stream->sequence->first_event > coverage->tracing_started + LONGEST_SILENCE;

	return has_wrapped && stream->cpu <= stream->sequence->first_cpu ? first : 0;
}

void coverage_note_bundle(struct translator *translator, const Pb__TracePacket *packet,
			  struct bundle_extent extent)
{
	const Pb__FtraceEventBundle *bundle = packet->ftrace_events;
	const struct coverage *coverage = &translator->coverage;
	struct stream *stream = stream_of(translator, packet->trusted_packet_sequence_id, bundle->cpu);
	uint64_t stated = bundle->has_previous_bundle_end_timestamp ? bundle->previous_bundle_end_timestamp
								    : bundle->last_read_event_timestamp;
	uint64_t previous_end = stated ? translate_ftrace_time(translator, stated) : 0;

	if (!stream)
		return;

	struct sequence *sequence = stream->sequence;

	sequence->has_switches |= extent.has_switches;
	if (!sequence->first_event)
		sequence->first_event = extent.first;
	if (stream->end) {
		/* A drop does not say whose bundle it was. Only the newer field can show that it was
		 * another's. */
		bool was_dropped = stream->drops != sequence->drops && !bundle->previous_bundle_end_timestamp;

		if (bundle->lost_events || previous_end > stream->end || was_dropped)
			add_gap(translator, stream->cpu, stream->end + 1, true);
	} else {
		uint64_t valid_from = missing_until(coverage, stream, bundle, previous_end, extent.first);

		sequence->valid_from = MAX(sequence->valid_from, valid_from);
		if (coverage->start && valid_from > coverage->start && sequence->has_switches)
			add_gap(translator, stream->cpu, coverage->start, true);
	}
	stream->drops = sequence->drops;
	stream->end = MAX(stream->end, extent.last);
}

uint64_t coverage_settle_start(struct translator *translator)
{
	struct coverage *coverage = &translator->coverage;
	const struct sequence *sequence;

	coverage->start = translator->earliest;
	MAP_FOR_EACH(&coverage->sequences, sequence)
		if (sequence->has_switches)
			coverage->start = MAX(coverage->start, MIN(sequence->valid_from, translator->latest));
	return coverage->start;
}

void coverage_finish(struct translator *translator)
{
	bool is_cut = translator->info.truncated || translator->coverage.buffer_filled;
	const struct stream *stream;

	MAP_FOR_EACH(&translator->coverage.streams, stream)
		if (stream->end && stream->sequence->has_switches &&
		    (is_cut || stream->drops != stream->sequence->drops))
			add_gap(translator, stream->cpu, stream->end + 1, false);
}

void coverage_release(struct coverage *coverage)
{
	map_release(&coverage->sequences, free);
	map_release(&coverage->streams, free);
}
