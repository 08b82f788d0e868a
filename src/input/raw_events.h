/* Turns the kernel's binary records into events, by the format files that came with them. */
#pragma once

#include <traceevent/event-parse.h>

#include "input/import.h"

/* Start with import and tep set. The caller keeps both. */
struct raw_events {
	struct import *import;
	struct tep_handle *tep;
	struct map types; /* By the kernel's id. */
};

enum {
	RAW_HEADER_SIZE = 8
};

/* The fields that every record begins with. */
struct raw_header {
	uint16_t type;
	uint8_t flags;
	uint8_t preempt_count;
	int32_t pid;
};

static inline struct raw_header raw_header_of(const uint8_t *raw)
{
	struct raw_header header;

	memcpy(&header, raw, sizeof(header));
	return header;
}

/* `event` is from import_event(), and the record has at least a header. */
void raw_events_import(struct raw_events *events, struct event event, const uint8_t *raw, size_t size);

/* For a file without formats. It takes only a switch, which is the one record that shows what it is. */
void raw_events_guess(struct import *import, struct event event, const uint8_t *raw, size_t size);

/* Adds what a program wrote to trace_marker. `event` has its tid too. */
void raw_events_marker(struct import *import, struct event event, const char *text, size_t size);

void raw_events_release(struct raw_events *events);
