#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "base/macros.h"

#define TEST(name) static void name(void **state)

/* Unlike cmocka's assertions, this is known not to return when it fails. */
#define REQUIRE(condition)                                                                                   \
	do {                                                                                                 \
		if (!(condition)) {                                                                          \
			fail_msg("%s", #condition);                                                          \
			abort();                                                                             \
		}                                                                                            \
	} while (0)

/* SplitMix64. */
static inline uint64_t random_next(uint64_t *seed)
{
	uint64_t value = *seed += 0x9e3779b97f4a7c15;

	value = (value ^ value >> 30) * 0xbf58476d1ce4e5b9;
	value = (value ^ value >> 27) * 0x94d049bb133111eb;
	return value ^ value >> 31;
}

static inline uint32_t random_below(uint64_t *seed, uint32_t limit)
{
	return (uint32_t)(random_next(seed) % limit);
}

/* Every length of varint is as likely as any other. */
static inline uint64_t random_magnitude(uint64_t *seed)
{
	uint32_t shift = random_below(seed, 64);

	return random_next(seed) >> shift;
}
