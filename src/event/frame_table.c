#include "event/frame_table.h"

#include "base/array.h"
#include "base/macros.h"

enum {
	MOST_NUMBERS = FRAME_TABLE_TAG_LIMIT + STACK_DEPTH_LIMIT,
	MOST_BYTES_PER_NUMBER = 5
};

/* A pool's text ends at a NUL, so the key is a varint of one more than each number. */
static uint32_t intern_numbers(struct string_pool *pool, const uint32_t *numbers, size_t count)
{
	char key[MOST_NUMBERS * MOST_BYTES_PER_NUMBER + 1], *end = key;

	for (size_t i = 0; i < count; i++)
		for (uint64_t rest = numbers[i] + UINT64_C(1); rest; rest >>= 7)
			*end++ = (char)(rest > 0x7f ? rest | 0x80 : rest);
	*end = '\0';
	return string_pool_intern(pool, key, (size_t)(end - key));
}

uint32_t frame_table_add(struct frame_table *table, const struct interned_frame *frame)
{
	const uint32_t numbers[] = { frame->name,
				     frame->file,
				     frame->build_id,
				     (uint32_t)frame->address,
				     (uint32_t)(frame->address >> 32),
				     frame->source,
				     frame->line,
				     frame->is_inlined };

	if (!ARRAY_RESERVE(table->frames, table->capacity, frame_table_count(table) + 1))
		return 0;

	uint32_t id = intern_numbers(&table->frame_keys, numbers, ARRAY_SIZE(numbers));

	if (id)
		table->frames[id - 1] = *frame;
	return id;
}

uint32_t frame_table_add_stack(struct frame_table *table, const uint32_t *numbers, size_t count)
{
	return intern_numbers(&table->stack_keys, numbers, count);
}

void frame_table_release(struct frame_table *table)
{
	string_pool_release(&table->frame_keys);
	string_pool_release(&table->stack_keys);
	free(table->frames);
	*table = (struct frame_table){ 0 };
}
