/* What a sink needs of a compressor. It is handed one, so a program that never compresses links none. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum {
	NOISE_RANGES = 32,
	SHORTEST_NOISE = 8 << 10
};

/*
 * Noise is the long ranges of the input that hold no repeats, in order. Deflating them would take most of the
 * time and save a few percent, so they are stored as they are.
 */
struct noise {
	struct noise_range {
		size_t start;
		size_t end;
	} ranges[NOISE_RANGES];
	size_t count;
};

static inline void noise_add(struct noise *noise, size_t start, size_t end)
{
	if (end - start >= SHORTEST_NOISE && noise->count < NOISE_RANGES)
		noise->ranges[noise->count++] = (struct noise_range){ start, end };
}

struct deflater;

struct compressor {
	/* Returns NULL when out of memory. free() releases it. */
	struct deflater *(*create)(void);
	/* Returns the size of the stream, or 0 if it exceeds `capacity`. */
	size_t (*run)(struct deflater *deflater, uint8_t *in, size_t size, const struct noise *noise,
		      uint8_t *out, size_t capacity);
};
