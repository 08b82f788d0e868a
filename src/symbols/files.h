/*
 * Opens the files of other processes: only regular ones, and only inside the root that is meant. A handle is
 * an O_PATH descriptor, which keeps a file within reach without opening it. A descriptor of -1 means failure.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Takes a thread in our pid namespace, or 0 for our own root. */
int files_open_root(int32_t tid);

/* Returns a handle. Links and ".." lead where they would for a process with that root. */
int files_find_in(int root, const char *path, bool follows_last_link);

/* Returns a handle of what a process has mapped there, even if it has been deleted. */
int files_find_mapped(int32_t tid, uint64_t start, uint64_t end);

/* Opens a regular file for reading, and has no effect on a FIFO or a device. The caller keeps the handle. */
int files_open_handle(int handle);

/* Returns the file's device, or 0 on failure. Unlike fstat(), it asks no server. */
dev_t files_device_of(int fd);

/* Returns the magic number of the file system, or 0. */
uint32_t files_system_of(int fd);

/* Returns whether nobody but root and `owner` decides what the file holds. */
bool files_is_trusted(int fd, uid_t owner);
