/* Packs many numbers as varints at once. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum {
	VARINTS_SLACK = 64 /* This many bytes past the result may be overwritten. */
};

/* Returns the position after the last. A negative number takes ten bytes, as in a protobuf's int32. */
uint8_t *varints_pack(uint8_t *out, const int32_t *values, size_t count);

/* Gives the same bytes. varints_pack() resorts to it on a processor without AVX-512. */
uint8_t *varints_pack_plainly(uint8_t *out, const int32_t *values, size_t count);
