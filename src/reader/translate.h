/* Turns one machine's packets into events in a sorter, and notes the facts that they state. */
#pragma once

#include "base/string_pool.h"
#include "model/sorter.h"
#include "perfetto.pb-c.h"
#include "reader/facts.h"

struct translated_cpu {
	uint64_t latest; /* The time of its latest event; 0 before any. */
	int32_t current; /* According to its last switch in full. */
};

struct translator {
	struct sorter sorter;
	struct string_pool *strings;
	struct trace_facts facts;
	uint64_t shift; /* Added to every time. */
	uint64_t earliest;
	uint64_t latest;
	uint64_t complete_until; /* As the file promises. */
	bool closed;		 /* The file says where it ends. */
	uint64_t pushed;
	struct translated_cpu cpus[TRACE_MAX_CPUS];
	uint32_t *names; /* The pool ids of a bundle's intern table. */
	size_t name_capacity;
	const char *damage; /* What is wrong with the packet, or NULL. */
	bool out_of_memory;
};

void translate_packet(struct translator *translator, const Pb__TracePacket *packet);
void translator_release(struct translator *translator);

/* Shared by translate.c and bundles.c. */
enum {
	LANE_TREES,
	LANE_FULL_EVENTS,
	LANE_SWITCHES,
	LANE_WAKINGS,
	LANES_PER_CPU = 3
};

uint64_t translate_time(struct translator *translator, uint64_t time);
uint32_t translate_string(struct translator *translator, ProtobufCBinaryData text);
void translate_bundle(struct translator *translator, const Pb__FtraceEventBundle *bundle);

/* Adds an event with a copy of `info` and of the text. */
void translate_push_task(struct translator *translator, size_t lane, struct event event,
			 struct task_info info, ProtobufCBinaryData text);
