/* What instrumented programs say. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

enum app_kind {
	APP_BEGIN,
	APP_END,
	APP_MARKER,
	APP_COUNTER, /* Has one value. */
	APP_FLOW_STEP,
	APP_FLOW_END,
	APP_TRIGGER,
	APP_LOSS,
	APP_KIND_COUNT
};

/* Traces and shared memory store these numbers. */
enum app_value_status {
	VALUE_NUMBER,
	VALUE_MULTIPLEXED,
	VALUE_MISSING,
	VALUE_TEXT,
	VALUE_STATUS_COUNT
};

enum {
	SECTION_DEPTH_LIMIT = 128,
	APP_NAME_LIMIT = 255,
	APP_VALUE_LIMIT = 16,
	APP_OPEN_FLOW_LIMIT = 1 << 18,
	APP_MAY_STRAY = 0x80 /* A flag of an event: it is no loss if the model does not know its thread. */
};

/*
 * A section with these two values goes on with a call whose earlier section ended as partial. They say how
 * long ago, in nanoseconds, the call began and that section ended.
 */
#define SECTION_ELAPSED "schedscope_elapsed_ns"
#define SECTION_AWAY "schedscope_away_ns"

struct app_value {
	const char *name;
	const char *text;
	double number;
	enum app_value_status status;
};

/* Memory that holds events, and goes with the last of them. One thread at a time uses it. */
struct app_block {
	size_t holders;
};

/* The event's text follows it in memory. Observers get an end while its section is still the task's
 * innermost. */
struct app_event {
	enum app_kind kind;
	int32_t claimed_pid; /* If set, the event's tid is that process's own idea of one of its threads. */
	bool is_partial;  /* A beginning from before the trace, or an end that the program never reached. */
	bool may_trigger; /* The collector trusts the program's user. No trace holds this. */
	uint64_t number;  /* A flow's id, or how many events were lost. */
	const char *name;
	struct app_block *block; /* NULL if it is an allocation of its own. */
	size_t count;
	struct app_value values[];
};

struct app_text {
	const uint8_t *bytes;
	size_t size;
};

static inline struct app_text app_text_of(const char *text)
{
	return (struct app_text){ (const uint8_t *)text, strlen(text) };
}

struct app_builder {
	enum app_kind kind;
	bool is_partial;
	uint64_t number;
	struct app_text name;
	size_t count;
	const struct app_builder_value {
		struct app_text name;
		struct app_text text;
		double number;
		enum app_value_status status;
	} * values;
};

/* Spares each event an allocation. A zeroed struct is empty. */
struct app_arena {
	struct app_block *block;
	size_t used;
};

/* These three return NULL when out of memory. app_event_release() takes each result. */
struct app_event *app_event_new(const struct app_builder *builder);
struct app_event *app_event_new_shared(const struct app_builder *builder);
struct app_event *app_arena_add(struct app_arena *arena, const struct app_builder *builder);

/* Returns an allocation of its own, or NULL when out of memory. */
struct app_event *app_event_copy(const struct app_event *app);

/* Adds a holder to an event from app_event_new_shared(). */
static inline struct app_event *app_event_share(struct app_event *app)
{
	app->block->holders++;
	return app;
}

void app_event_release(struct app_event *app);

/* The arena's events stay valid. */
void app_arena_release(struct app_arena *arena);
