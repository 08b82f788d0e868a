/* The bytes of a file or a pipe, gunzipped if need be, through a window that slides over them. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <schedscope/common.h>

struct gunzip;

/* Start with only fd set; the caller keeps it. */
struct input {
	int fd;
	uint8_t *buffer;
	size_t capacity;
	size_t start; /* The window is buffer[start, end). */
	size_t end;
	uint64_t offset;     /* The window's place in the uncompressed bytes. */
	uint64_t bytes_read; /* How many bytes have been read from fd. */
	bool at_end;
	bool cut_short; /* The gzip stream had no proper end. */
	struct gunzip *gunzip;
};

/* Widens the window to `size` bytes, or to as many as are left. */
int input_fill(struct input *input, size_t size, struct schedscope_error *err);

static inline void input_skip(struct input *input, size_t size)
{
	input->start += size;
	input->offset += size;
}

void input_release(struct input *input);
