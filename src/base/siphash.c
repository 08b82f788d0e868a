#include "base/siphash.h"

#include <endian.h>
#include <string.h>

static inline uint64_t rotate(uint64_t word, unsigned bits)
{
	return word << bits | word >> (64 - bits);
}

static inline void stir(uint64_t state[4])
{
	state[0] += state[1];
	state[2] += state[3];
	state[1] = rotate(state[1], 13) ^ state[0];
	state[3] = rotate(state[3], 16) ^ state[2];
	state[0] = rotate(state[0], 32) + state[3];
	state[2] += state[1];
	state[1] = rotate(state[1], 17) ^ state[2];
	state[3] = rotate(state[3], 21) ^ state[0];
	state[2] = rotate(state[2], 32);
}

static inline void absorb(uint64_t state[4], uint64_t word)
{
	state[3] ^= word;
	stir(state);
	stir(state);
	state[0] ^= word;
}

uint64_t siphash(const uint64_t key[2], const void *bytes, size_t size)
{
	uint64_t state[4] = { key[0] ^ 0x736f6d6570736575, key[1] ^ 0x646f72616e646f6d,
			      key[0] ^ 0x6c7967656e657261, key[1] ^ 0x7465646279746573 };
	const uint8_t *next = bytes;
	uint64_t last = (uint64_t)size << 56;

	for (uint64_t word; size >= sizeof(word); size -= sizeof(word), next += sizeof(word)) {
		memcpy(&word, next, sizeof(word));
		absorb(state, le64toh(word));
	}
	for (size_t i = 0; i < size; i++)
		last |= (uint64_t)next[i] << 8 * i;
	absorb(state, last);
	state[2] ^= 0xff;
	for (int i = 0; i < 4; i++)
		stir(state);
	return state[0] ^ state[1] ^ state[2] ^ state[3];
}
