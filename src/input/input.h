/* The bytes of a file or a pipe, through a window that slides over them. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#include <schedscope/common.h>

struct input_layer;

/* Start with only fd set; the caller keeps it. Errors are the rest of a sentence that begins with a name. */
struct input {
	int fd;
	uint8_t *buffer;
	size_t capacity;
	size_t start; /* The window is buffer[start, end). */
	size_t end;
	uint64_t offset;     /* The window's place in the unpacked bytes. */
	uint64_t bytes_read; /* How many bytes have been read from fd. */
	bool at_end;
	bool cut_short;		   /* A compressed stream or an archive had no proper end. */
	struct input_layer *layer; /* What unpacks the bytes; NULL if they are those of fd. */
};

/* A decompressor or an archive. Each kind has this at the start of a struct from malloc(). */
struct input_layer {
	struct input below;
	/* Returns how many bytes it has unpacked, which is 0 only at the end. */
	ssize_t (*read)(struct input_layer *layer, uint8_t *out, size_t size, struct schedscope_error *err);
	void (*release)(struct input_layer *layer);
	bool cut_short;
};

/* Widens the window to `size` bytes, or to as many as are left. */
int input_fill(struct input *input, size_t size, struct schedscope_error *err);

static inline const uint8_t *input_bytes(const struct input *input)
{
	return input->buffer + input->start;
}

static inline size_t input_size(const struct input *input)
{
	return input->end - input->start;
}

static inline void input_skip(struct input *input, size_t size)
{
	input->start += size;
	input->offset += size;
}

/* Like input_skip(), for more than the window holds. Returns 1 if the input ends first. */
int input_discard(struct input *input, uint64_t size, struct schedscope_error *err);

/* Refuses data that has grown far more than any recording does when it is unpacked. */
int input_check_ratio(uint64_t unpacked, uint64_t packed, struct schedscope_error *err);

bool input_starts_with(const struct input *input, const char *magic);

/* From now on the input gives what the layer makes of its bytes. It takes over the layer. */
void input_push_layer(struct input *input, struct input_layer *layer);

/* Drops the layers above that one, and what it has given so far. */
void input_restart_at(struct input *input, struct input_layer *layer);

/* Returns a descriptor of a file that holds the whole input, which must not have been skipped into. */
int input_as_file(struct input *input, struct schedscope_error *err);

/* The same, but always a temporary copy. It uses up the input. */
int input_copy(struct input *input, struct schedscope_error *err);

void input_release(struct input *input);
