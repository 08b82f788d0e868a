/* Takes numbers and strings from bytes that may end too soon. After that, it gives zeros. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

struct cursor {
	const uint8_t *next;
	size_t left;
	bool is_overrun;
};

/* Returns a cursor on the next `size` bytes. */
static inline struct cursor cursor_take(struct cursor *cursor, uint64_t size)
{
	struct cursor part = { cursor->next, size, cursor->is_overrun };

	if (size > cursor->left) {
		*cursor = (struct cursor){ cursor->next, 0, true };
		return *cursor;
	}
	cursor->next += size;
	cursor->left -= size;
	return part;
}

static inline void cursor_copy(struct cursor *cursor, void *out, size_t size)
{
	struct cursor part = cursor_take(cursor, size);

	if (part.left)
		memcpy(out, part.next, size);
}

static inline uint32_t cursor_u32(struct cursor *cursor)
{
	uint32_t number = 0;

	cursor_copy(cursor, &number, sizeof(number));
	return number;
}

static inline uint64_t cursor_u64(struct cursor *cursor)
{
	uint64_t number = 0;

	cursor_copy(cursor, &number, sizeof(number));
	return number;
}

static inline const char *cursor_string(struct cursor *cursor)
{
	struct cursor part = cursor_take(cursor, strnlen((const char *)cursor->next, cursor->left) + 1);

	return part.left ? (const char *)part.next : "";
}
