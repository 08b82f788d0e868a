/* What the readers of perf.data, trace.dat and ftrace's text share: clocks, processes and losses. */
#pragma once

#include "base/error.h"
#include "input/input.h"
#include "input/translator.h"

#define NOT_A_RECORDING                                                                                      \
	"is not a Perfetto trace, perf.data, trace.dat or ftrace's text; record one with 'schedscope record'"

struct imported_cpu {
	uint64_t first; /* The time of its earliest event; 0 before any. */
	uint64_t events;
	uint64_t valid_from; /* Its earlier events were lost. */
	uint64_t targeted;   /* When a thread was first sent to it. */
	int32_t prio;	     /* That with which its present thread arrived. */
	bool begins_late;    /* It has lost events before its first. */
};

/* Start with translator and input set. */
struct import {
	struct translator *translator;
	struct input *input;
	uint64_t bytes_done; /* These two are for a format that reads a file of its own, and not `input`. */
	uint64_t bytes_total;
	bool is_overwritten; /* Ring buffers may have wrapped, and the file does not say which did. */
	bool is_started;
	uint64_t pushed_at_promise;
	struct map pids; /* By tid. */
	struct imported_cpu cpus[TRACE_MAX_CPUS];
};

/* Errors are the rest of a sentence that begins with the file's name. */
struct import_format {
	bool (*recognises)(const struct input *input);
	size_t state_size; /* The state starts zeroed, and is released even if it fails to open. */
	int (*open)(void *state, struct import *import, struct schedscope_error *err);
	/* Reads some events. Returns 1 after the last. */
	int (*read)(void *state, struct schedscope_error *err);
	void (*release)(void *state);
	bool promises;	    /* It calls import_promise(). The others' events are in order on each CPU. */
	const char *remedy; /* How to record scheduler events with that tool. */
};

/* Takes ftrace's name for the clock, or NULL if it is unknown. False unless the clock counts nanoseconds. */
bool import_set_clock(struct import *import, const char *name);
void import_set_wall_clock(struct import *import, uint64_t time, uint64_t realtime);

/* 'trace-cmd record --date' makes its times those of the wall clock, and nothing else says so. */
void import_check_for_dates(struct import *import, uint64_t time);

void import_set_release(struct import *import, const char *release);

/* Counts an event of the file, and returns it with its time and CPU. Those may set translator->damage. */
struct event import_event(struct import *import, uint64_t time, uint64_t cpu);

/* The CPU has lost events since its latest one. A count of 0 is unknown. */
void import_loss(struct import *import, uint64_t cpu, uint64_t count);

/* The CPU's first event comes at that time, after lost ones. */
void import_late_start(struct import *import, uint64_t cpu, uint64_t time);

/* The file does not show what the CPU does after its latest event, though nothing was lost. */
void import_blind_spot(struct import *import, uint16_t cpu);

void import_note_process(struct import *import, uint64_t event_time, int32_t tid, int32_t pid);
void import_note_birth(struct import *import, int32_t tid, int32_t pid);

/* No event up to that time of the file follows. */
void import_promise(struct import *import, uint64_t time);

/* Returns the time from which every CPU is complete. Those that are not recorded get a gap. */
uint64_t import_settle_start(struct import *import, bool at_end);

void import_release(struct import *import);
