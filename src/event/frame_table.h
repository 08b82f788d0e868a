/*
 * Gives each distinct frame, and each distinct stack of frames, an id. Ids count up from 1 in the order of
 * addition, so an id above the earlier count is new. An id of 0 means that memory ran out.
 */
#pragma once

#include "base/string_pool.h"
#include "event/stack.h"

enum {
	FRAME_TABLE_TAG_LIMIT = 8
};

/* The caller interns the texts, since each file format numbers its strings in its own way. */
struct interned_frame {
	uint32_t name;
	uint32_t file;
	uint32_t build_id;
	uint32_t source; /* 0 for none. */
	uint32_t line;
	bool is_inlined;
	bool is_kernel; /* Is kept, but does not tell frames apart. */
	uint64_t address;
};

/* A zeroed struct is empty. */
struct frame_table {
	struct string_pool frame_keys;
	struct string_pool stack_keys;
	struct interned_frame *frames; /* Id n is at n - 1. */
	size_t capacity;
};

uint32_t frame_table_add(struct frame_table *table, const struct interned_frame *frame);

/*
 * Takes the ids of up to STACK_DEPTH_LIMIT frames. Up to FRAME_TABLE_TAG_LIMIT numbers of the caller's own
 * may come before them, to tell apart stacks with the same frames.
 */
uint32_t frame_table_add_stack(struct frame_table *table, const uint32_t *numbers, size_t count);

static inline size_t frame_table_count(const struct frame_table *table)
{
	return table->frame_keys.count;
}

static inline size_t frame_table_stack_count(const struct frame_table *table)
{
	return table->stack_keys.count;
}

static inline const struct interned_frame *frame_table_get(const struct frame_table *table, size_t id)
{
	return &table->frames[id - 1];
}

/* Leaves the table empty, and ready for use. */
void frame_table_release(struct frame_table *table);
