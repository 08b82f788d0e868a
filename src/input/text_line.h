/* Takes apart a line of tracefs, 'trace-cmd report' or 'perf script'. */
#pragma once

#include "input/sched_record.h"

struct text_span {
	const char *start;
	const char *end;
};

struct text_line {
	uint64_t time;
	bool counts_ticks; /* The time is not in seconds. */
	uint64_t cpu;
	int32_t tid;
	int32_t pid;	       /* 0 unless the line gives it. */
	uint16_t context;      /* A set of wake_context. */
	struct text_span name; /* The event's, without its group; empty if the line names none. */
	struct text_span fields;
};

static inline struct text_span span_of(const char *text)
{
	return (struct text_span){ text, text + strlen(text) };
}

static inline size_t span_size(struct text_span span)
{
	return (size_t)(span.end - span.start);
}

static inline ProtobufCBinaryData span_bytes(struct text_span span)
{
	return (ProtobufCBinaryData){ span_size(span), (uint8_t *)span.start };
}

/* These move the span's start past what they take, and leave it alone if they fail. */
bool span_take(struct text_span *span, const char *text);
bool span_take_number(struct text_span *span, unsigned base, int64_t *out); /* "0x" makes it hex. */
void span_skip_blanks(struct text_span *span);

/* Takes seconds with a fraction, as nanoseconds. */
bool span_take_time(struct text_span *span, uint64_t *out);

/* False if the line is not an event's. */
bool text_line_split(struct text_span text, struct text_line *out);

/* Fills in a record that has its kind. False if the fields are in no form that we know. */
bool text_line_read_fields(struct text_span fields, struct sched_record *record);
