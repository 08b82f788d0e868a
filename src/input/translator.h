/* Turns one machine's packets into events in a sorter, and notes the facts that they state. */
#pragma once

#include <malloc.h>
#include <string.h>

#include "base/macros.h"
#include "event/sorter.h"
#include "input/coverage.h"
#include "input/late_names.h"
#include "input/trace_info.h"
#include "model/model.h"
#include "perfetto.pb-c.h"

/* Leaves room to add shifts and durations to any time. About 146 years. */
#define LATEST_TIME (UINT64_C(1) << 62)

/* Flags of a waking, which the importer takes off. */
enum {
	WAKING_FROM_WAKEUP = 0x20,
	WAKING_FROM_WAKEUP_NEW = 0x40,
	WAKING_ENDS_IO = 0x80
};

/* How another collector's ftrace clock becomes CLOCK_BOOTTIME. */
struct ftrace_clock {
	uint64_t offset; /* Is added to each time, modulo 2^64. The first bundle settles it, so that durations
			    stay exact. */
	bool settled;
	uint64_t raw_offset; /* The offset of CLOCK_MONOTONIC_RAW, from a clock snapshot. */
	bool has_raw_offset;
	uint64_t monotonic_offset; /* Likewise; 0 if unknown. */
};

struct translated_cpu {
	uint64_t latest; /* The time of its latest event; 0 before any. */
	int32_t current; /* What the CPU runs, according to its last switch in full. */
};

struct translator {
	struct sorter sorter;
	struct model
		*model; /* The translator uses the model's strings, types and flags, and never feeds it. */
	struct trace_info info;
	uint64_t shift; /* Added to every time. */
	struct ftrace_clock clock;

	struct map symbols; /* From an iid to a pool id. */
	struct map sleeps;  /* From an iid to its sleep_facts. */
	struct map layouts; /* By field of FtraceEvent. */
	struct map sample_sequences;
	struct late_names late_names;
	struct sample_tables *retired_tables; /* Replaced, but held stacks still refer to them. */
	uint32_t *names;		      /* The pool ids of a bundle's intern table. */
	size_t name_capacity;
	struct mark *marks;
	size_t mark_count;
	size_t mark_capacity;

	uint64_t earliest; /* `earliest` and `latest` are the times of events in bundles. */
	uint64_t latest;
	uint64_t newest;	 /* The latest time of any event. */
	uint64_t complete_until; /* The file promises that no earlier event follows. */
	struct translated_cpu cpus[TRACE_MAX_CPUS];
	struct bundle_extent extent; /* The times of the current bundle's events. */
	struct coverage coverage;
	struct map samplers;   /* Those of Perfetto's collector, by sequence. */
	uint64_t first_sample; /* These two are the times of its samples. */
	uint64_t last_sample;

	uint64_t pushed;
	size_t held_bytes;	    /* What the events in the sorter and the retired tables take. */
	size_t least_held_limit;    /* A format can need more than the usual limit. */
	size_t early_counter_bytes; /* What polled counters have taken since the last bundle. */
	ptrdiff_t table_bytes;
	size_t object_bytes;		   /* The part of that which names what threads slept on. */
	uint64_t left_out[LEFT_OUT_COUNT]; /* What has been left out since translate_flush_left_out(). */
	const char *damage;		   /* What is wrong with the packet, or NULL. */
	const char *excess;		   /* Which limit the file is over, or NULL. */

	bool skip_tracepoints;
	bool skip_stacks;
	bool skip_cmdlines;
	bool is_in_order; /* The order of the file settles that of events with equal times. */
	bool closed;	  /* The file says where it ends. */
	bool has_wakings;
	bool has_wakeups;
	bool has_new_tasks;
};

void translate_packet(struct translator *translator, const Pb__TracePacket *packet);

/* What was left out some time from `from` to `to` counts in every window that overlaps that. */
void translate_push_left_out(struct translator *translator, uint64_t from, uint64_t to, enum left_out row,
			     uint64_t count);

/* Makes events of what has been counted in left_out. */
void translate_flush_left_out(struct translator *translator);

/* A stack is held as a reference. This gives its event the frames; false when out of memory. */
bool translate_expand_stack(struct translator *translator, struct event *event);

/* Frees the retired tables that no event after `time` refers to. */
void translate_forget_tables(struct translator *translator, uint64_t time);

/* Events should be released while held_bytes is above this. */
size_t translate_held_limit(const struct translator *translator);
void translate_trim_lanes(struct translator *translator);

static inline size_t event_bytes(const struct event *event)
{
	return sizeof(*event) + (event_owns_memory(event) ? malloc_usable_size(event->memory) : 0);
}

void translator_release(struct translator *translator);

/* Shared by the files that translate. */
enum {
	LANE_TREES,
	LANE_FULL_EVENTS,
	LANE_SWITCHES,
	LANE_WAKINGS,
	LANES_PER_CPU = 3
};

static inline size_t translate_lane(uint32_t cpu, size_t kind)
{
	return (size_t)cpu * LANES_PER_CPU + kind;
}

static inline size_t translate_full_lane(const struct translator *translator, uint32_t cpu)
{
	return translate_lane(translator->is_in_order ? 0 : cpu, LANE_FULL_EVENTS);
}

/* These two count memory for events and for tables. Over a limit, they set `excess` and return false. */
bool translate_hold(struct translator *translator, size_t bytes);
bool translate_charge(struct translator *translator, ptrdiff_t bytes);

/* Like map_get_or_add(), and charges translate_entry_bytes() for a new entry. A failure has been noted. */
void *translate_entry(struct translator *translator, struct map *table, uint64_t key, size_t size);
size_t translate_entry_bytes(size_t size);

/* Returns how much of a text's length is within the limit, and counts a cut. */
size_t translate_cut(struct translator *translator, size_t length, size_t limit);

uint64_t translate_ftrace_time(struct translator *translator, uint64_t time);
uint64_t translate_time(struct translator *translator, uint64_t time);
uint32_t translate_string(struct translator *translator, ProtobufCBinaryData text);
void translate_bundle(struct translator *translator, const Pb__TracePacket *packet);

/* These take an event that has its time and CPU. A stand-in also has the flag that says what it is. */
void translate_ftrace_event(struct translator *translator, const Pb__FtraceEvent *in, struct event event);
void translate_stand_in(struct translator *translator, const Pb__SchedWaking *in, struct event event);
void translate_note_extent(struct translator *translator, uint16_t cpu, struct bundle_extent extent);

/* Brings the features and the ledger up to date after some of another tool's events. */
void translate_take_stock(struct translator *translator);

/* Both add what they do not find. They return NULL over a limit or without memory. */
struct tracepoint_type *translate_type_named(struct translator *translator, ProtobufCBinaryData name);
struct tracepoint_field *translate_field_named(struct translator *translator, struct tracepoint_type *type,
					       ProtobufCBinaryData name, enum field_kind kind_if_new);

/* Takes an event that has its time, CPU and thread. A null tracepoint stands for a lack of memory. */
void translate_push_tracepoint(struct translator *translator, struct event event,
			       struct tracepoint *tracepoint);

void translate_tracepoint_type(struct translator *translator, const Pb__TracepointType *type);
void translate_generic_descriptor(struct translator *translator, const Pb__GenericDescriptor *in);
void translate_sample_packet(struct translator *translator, const Pb__TracePacket *packet, uint64_t time);
void translate_collector_samples(struct translator *translator, const Pb__TracePacket *packet);
void translate_app_event(struct translator *translator, uint64_t time, const Pb__TracePacket *packet,
			 const Pb__TrackEvent *in);
void translate_release_samples(struct translator *translator);
void translate_symbols(struct translator *translator, const Pb__InternedData *tables);

void translate_interned_sleep(struct translator *translator, uint64_t iid, const Pb__SleepFacts *in);
void translate_task_state(struct translator *translator, uint64_t time, const Pb__TaskState *in,
			  uint8_t flags);

/* Takes an event that has its time and CPU. False if the reason is not a sleep's facts. */
bool translate_sleep_facts(struct translator *translator, const Pb__SchedBlockedReason *in,
			   struct event event);

/* Fills in an event that has its time and CPU. False if it is of a kind that we do not know. */
bool translate_tracepoint(struct translator *translator, const Pb__FtraceEvent *in, struct event *event);

static inline ProtobufCBinaryData text_bytes(const char *text)
{
	return (ProtobufCBinaryData){ strlen(text), (uint8_t *)text };
}

static inline bool bytes_are(ProtobufCBinaryData bytes, const char *text)
{
	return bytes.len == strlen(text) && memcmp(bytes.data, text, bytes.len) == 0;
}

static inline void translate_push(struct translator *translator, size_t lane, const struct event *event)
{
	if (!translate_hold(translator, event_bytes(event))) {
		event_release(event);
		return;
	}
	sorter_push(&translator->sorter, lane, event);
	translator->newest = MAX(translator->newest, event->time);
	translator->pushed++;
}

/* Adds an event with a copy of `info` and of the text. */
void translate_push_task(struct translator *translator, size_t lane, struct event event,
			 struct task_info info, ProtobufCBinaryData text);
