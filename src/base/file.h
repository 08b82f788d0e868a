/* Reads small files whole, those of /proc and /sys too, and writes whole buffers. */
#pragma once

#include <sys/types.h>

struct fd_path {
	char text[32];
};

/* Returns a path that leads to the descriptor's file, whatever has become of that file's name. */
struct fd_path file_path_of(int fd);

/*
 * Sets *text to the contents and a NUL, for the caller to free. Returns their size, or a negative errno
 * value: -EFBIG as soon as there are more than `limit` bytes.
 */
ssize_t file_read(int fd, size_t limit, char **text);

/* `directory` is as for openat(). */
ssize_t file_read_at(int directory, const char *path, size_t limit, char **text);

/* Returns 0, or a negative errno value. */
int file_write(int fd, const void *bytes, size_t size);
