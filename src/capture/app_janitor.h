/*
 * A thread for what a program can hold up for as long as it likes: freeing pages of its memory, and closing
 * a file that it has sent. Nobody waits for it. Any thread may give it work.
 */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

#define JANITOR_ALL_RINGS UINT32_MAX

struct app_janitor {
	pthread_t thread;
	int jobs; /* A pipe, whose other end the thread owns. */
};

/* Returns 0 or a positive errno value. */
int app_janitor_start(struct app_janitor *janitor);

/* False while it is far behind. */
bool app_janitor_has_room(const struct app_janitor *janitor);

/* The caller keeps fd, which holds the lock of that reader. Does nothing without room. */
void app_janitor_reclaim(const struct app_janitor *janitor, int fd, uint32_t reader, uint32_t ring);

/* Takes fd. Ask for room before accepting one. */
void app_janitor_close(const struct app_janitor *janitor, int fd);

/* Gives it a moment to finish, and then leaves it behind. */
void app_janitor_stop(struct app_janitor *janitor);
