/* Lines for the user about what did not stop us. A zeroed struct is empty, and a line is kept once. */
#pragma once

#include "base/macros.h"
#include "base/string_pool.h"

struct warnings {
	struct string_pool lines;
	size_t taken;
};

/* Drops the line when out of memory. */
PRINTF_LIKE(2) void warnings_add(struct warnings *warnings, const char *format, ...);

/* Returns NULL past the last. */
static inline const char *warnings_at(const struct warnings *warnings, size_t index)
{
	return index < warnings->lines.count ? string_pool_get(&warnings->lines, (uint32_t)index + 1) : NULL;
}

/* Returns each line once, and NULL while there is no new one. */
static inline const char *warnings_take(struct warnings *warnings)
{
	return warnings->taken < warnings->lines.count ? warnings_at(warnings, warnings->taken++) : NULL;
}

static inline void warnings_release(struct warnings *warnings)
{
	string_pool_release(&warnings->lines);
}
