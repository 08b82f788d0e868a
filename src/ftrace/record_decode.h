/* Turns the kernel's raw records into the model's tracepoints, by their format alone. */
#pragma once

#include "ftrace/format.h"

/* The size is 1, 2, 4 or 8. */
static inline uint64_t record_read_number(const uint8_t *at, size_t size, bool is_signed)
{
	uint64_t number = 0;
	unsigned spare = 64 - 8 * (unsigned)size;

	if (size == sizeof(uint64_t))
		memcpy(&number, at, sizeof(uint64_t));
	else if (size == sizeof(uint32_t))
		number = *(const uint32_t *)memcpy(&(uint32_t){ 0 }, at, sizeof(uint32_t));
	else
		number = size == 1 ? at[0] : (uint64_t)at[1] << 8 | at[0];
	return is_signed ? (uint64_t)((int64_t)(number << spare) >> spare) : number;
}

/* Names the kernel's functions. */
struct symbolizer {
	/* Returns the function at that address and sets where it starts, or returns NULL. */
	const char *(*find)(const void *context, uint64_t address, uint64_t *start);
	const void *context;
};

struct record_decoder {
	struct format *format;
	struct tracepoint_type *type;
	bool typed;	 /* Perfetto's typed message holds every field. */
	uint8_t *places; /* Gives the index in the type of each of the format's fields. */
};

/*
 * Takes over the format, even on failure, and declares its type in the catalog. Returns false when out of
 * memory.
 */
bool record_decoder_init(struct record_decoder *decoder, struct format *format,
			 struct tracepoint_catalog catalog);

/*
 * `raw` holds at least the fixed fields, and is laid out as struct tracepoint_record says.
 * Returns NULL when out of memory.
 */
struct tracepoint *record_decode(const struct record_decoder *decoder, const struct symbolizer *symbolizer,
				 const uint8_t *raw, size_t size);

void record_decoder_release(struct record_decoder *decoder);
