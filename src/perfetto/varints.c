#include "perfetto/varints.h"

#include <endian.h>

#include <schedscope/message.h>

#include "base/macros.h"

#define FOUR_BYTE_LIMIT (1U << 28)

/* Lengths vary at random, which would be a hard branch to predict. */
static ALWAYS_INLINE uint8_t *pack_short(uint8_t *out, uint32_t value)
{
	uint32_t extra = (31 - (uint32_t)__builtin_clz(value | 1)) * 37 >> 8; /* This divides by 7. */
	uint32_t spread = value + (value & ~0x7fU) + 2 * (value & ~0x3fffU) + 4 * (value & ~0x1fffffU);
	uint32_t bytes = htole32(spread | 0x808080U >> 8 * (3 - extra));

	memcpy(out, &bytes, sizeof(bytes));
	return out + extra + 1;
}

uint8_t *varints_pack_plainly(uint8_t *restrict out, const int32_t *restrict values, size_t count)
{
	uint32_t all = 0;

	/* Most columns have one byte for each number, and the compiler vectorises this loop. */
	for (size_t i = 0; i < count; i++) {
		all |= (uint32_t)values[i];
		out[i] = (uint8_t)values[i];
	}
	if (all < 0x80)
		return out + count;
	for (size_t i = 0; i < count; i++)
		out = UNLIKELY((uint32_t)values[i] >= FOUR_BYTE_LIMIT)
			      ? schedscope_varint_encode(out, (uint64_t)values[i])
			      : pack_short(out, (uint32_t)values[i]);
	return out;
}

#ifdef __x86_64__
#include <immintrin.h>

enum {
	LANES = 16
};

/* Each number is spread over four bytes, and then the leading zeros are squeezed out. */
__attribute__((target("avx512f,avx512bw,avx512vbmi,avx512vbmi2,popcnt"))) static uint8_t *
pack_with_avx512(uint8_t *out, const int32_t *values, size_t count)
{
	const __m512i first_bits = _mm512_set1_epi64(0x352e2720150e0700), low_bits = _mm512_set1_epi8(0x7f);

	for (size_t done = 0; done < count; done += LANES) {
		size_t lanes = MIN(count - done, LANES);
		__m512i numbers = _mm512_maskz_loadu_epi32((__mmask16)((1U << lanes) - 1), values + done);

		if (!_mm512_test_epi32_mask(numbers, _mm512_set1_epi32(-0x80))) {
			_mm_storeu_si128((__m128i *)out, _mm512_cvtepi32_epi8(numbers));
			out += lanes;
			continue;
		}
		if (UNLIKELY(_mm512_test_epi32_mask(numbers, _mm512_set1_epi32(-(int)FOUR_BYTE_LIMIT)))) {
			out = varints_pack_plainly(out, values + done, lanes);
			continue;
		}

		__m512i bytes = _mm512_and_si512(_mm512_multishift_epi64_epi8(first_bits, numbers), low_bits);
		uint64_t kept = _mm512_test_epi8_mask(bytes, bytes) | 0x1111111111111111;

		kept |= kept >> 1 & 0x7777777777777777;
		kept |= kept >> 2 & 0x3333333333333333;
		bytes = _mm512_mask_add_epi8(bytes, kept >> 1 & 0x7777777777777777, bytes,
					     _mm512_set1_epi8(-0x80));
		_mm512_storeu_si512(out, _mm512_maskz_compress_epi8(kept, bytes));
		out += (size_t)__builtin_popcountll(kept) - (LANES - lanes);
	}
	return out;
}
#endif

uint8_t *varints_pack(uint8_t *out, const int32_t *values, size_t count)
{
#ifdef __x86_64__
	if (__builtin_cpu_supports("avx512vbmi") && __builtin_cpu_supports("avx512vbmi2"))
		return pack_with_avx512(out, values, count);
#endif
	return varints_pack_plainly(out, values, count);
}
