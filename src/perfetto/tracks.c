#include "perfetto/tracks.h"

#include "base/macros.h"

enum {
	TID_BITS = 24,
	PROCESS_BIT = 1 << (TID_BITS - 1)
};

/* Perfetto takes a thread's second uuid for a reused tid, so there is one for each lifetime. */
static uint64_t uuid_of(const struct tracks *tracks, const struct task *task, uint32_t tag)
{
	return tracks->first_uuid + (task->birth << TID_BITS | (uint32_t)task->tid | tag);
}

static struct schedscope_message *begin_descriptor(struct packet *packet, const struct packet_stream *out,
						   uint64_t time, uint64_t uuid)
{
	schedscope_message_uint(packet_begin(packet, out, time, TRACE_PACKET__TRACK_DESCRIPTOR),
				TRACK_DESCRIPTOR__UUID, uuid);
	return &packet->payload;
}

/* Running out of memory only repeats a descriptor. */
static bool is_new(struct tracks *tracks, uint64_t uuid)
{
	if (map_get(&tracks->described, uuid))
		return false;
	map_put(&tracks->described, uuid, tracks);
	return true;
}

uint64_t tracks_describe_thread(const struct tracks *tracks, const struct packet_stream *out, uint64_t time,
				const struct task *task)
{
	struct packet packet;
	struct schedscope_message thread,
		*track = begin_descriptor(&packet, out, time, uuid_of(tracks, task, 0));

	schedscope_message_begin(track, TRACK_DESCRIPTOR__THREAD, &thread);
	schedscope_message_int(&thread, THREAD_DESCRIPTOR__PID, task->pid);
	schedscope_message_int(&thread, THREAD_DESCRIPTOR__TID, task->tid);
	schedscope_message_end(&thread);
	/* Otherwise sections would have to nest with the slices of system calls. */
	schedscope_message_uint(track, TRACK_DESCRIPTOR__DISALLOW_MERGING_WITH_SYSTEM_TRACKS, true);
	packet_end(&packet);
	return uuid_of(tracks, task, 0);
}

uint64_t tracks_of_thread(struct tracks *tracks, const struct packet_stream *out, uint64_t time,
			  struct task *task)
{
	if (*SLOT_OF(task, tracks->described_in) != tracks->chunk)
		tracks_describe_thread(tracks, out, time, task);
	*SLOT_OF(task, tracks->described_in) = tracks->chunk;
	return uuid_of(tracks, task, 0);
}

static uint64_t tracks_of_cpu(struct tracks *tracks, const struct packet_stream *out, uint64_t time,
			      uint16_t cpu)
{
	uint64_t uuid = tracks->first_uuid + TID_LOST + cpu;
	struct packet packet;
	char name[32];

	if (is_new(tracks, uuid)) {
		snprintf(name, sizeof(name), "Flows Cpu %u", cpu);
		schedscope_message_string(begin_descriptor(&packet, out, time, uuid), TRACK_DESCRIPTOR__NAME,
					  name);
		packet_end(&packet);
	}
	return uuid;
}

uint64_t tracks_of_counter(struct tracks *tracks, const struct packet_stream *out, uint64_t time,
			   const struct task *task, const char *name)
{
	uint64_t parent = uuid_of(tracks, task->leader ? task->leader : task, PROCESS_BIT), uuid = parent;
	struct schedscope_message nested;
	struct packet packet;

	for (const char *next = name; next == name || next[-1]; next++)
		uuid = (uuid ^ uuid >> 29 ^ (unsigned char)*next) * 0x9e3779b97f4a7c15;
	if (is_new(tracks, parent)) {
		schedscope_message_begin(begin_descriptor(&packet, out, time, parent),
					 TRACK_DESCRIPTOR__PROCESS, &nested);
		schedscope_message_int(&nested, THREAD_DESCRIPTOR__PID, task->pid);
		schedscope_message_end(&nested);
		packet_end(&packet);
	}
	if (is_new(tracks, uuid)) {
		schedscope_message_string(begin_descriptor(&packet, out, time, uuid), TRACK_DESCRIPTOR__NAME,
					  name);
		schedscope_message_uint(&packet.payload, TRACK_DESCRIPTOR__PARENT_UUID, parent);
		schedscope_message_bytes(&packet.payload, TRACK_DESCRIPTOR__COUNTER, "", 0);
		packet_end(&packet);
	}
	return uuid;
}

void tracks_write_step(struct tracks *tracks, const struct packet_stream *out, uint64_t time, uint16_t cpu,
		       struct flow_step step)
{
	uint64_t uuid = step.thread ? tracks_of_thread(tracks, out, time, step.thread)
				    : tracks_of_cpu(tracks, out, time, cpu);
	struct packet packet;
	struct schedscope_message *event =
		packet_begin_track_event(&packet, out, time, TRACK_EVENT_INSTANT, uuid);

	schedscope_message_string(event, TRACK_EVENT__NAME, step.name);
	schedscope_message_fixed64(
		event, step.ends ? TRACK_EVENT__TERMINATING_FLOW_IDS : TRACK_EVENT__FLOW_IDS, step.id);
	packet_end(&packet);
}

void tracks_begin_chunk(struct tracks *tracks)
{
	map_release(&tracks->described, NULL);
	tracks->chunk++;
}

void tracks_release(struct tracks *tracks)
{
	map_release(&tracks->described, NULL);
}
