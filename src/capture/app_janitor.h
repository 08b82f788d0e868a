/*
 * A thread for the work that a program can hold up for as long as it likes: freeing pages of its memory, and
 * closing a file that it has sent. Any thread may give it work. Its queue is a pipe and not a struct worker,
 * since nobody may wait for its lock, and it must be able to outlive its owner.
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

/* Returns false while the janitor is far behind. */
bool app_janitor_has_room(const struct app_janitor *janitor);

/*
 * Has unused pages of a ring freed, if the janitor has room. The caller keeps fd, which holds that reader's
 * lock.
 */
void app_janitor_reclaim(const struct app_janitor *janitor, int fd, uint32_t reader, uint32_t ring);

/* Takes over fd. Check app_janitor_has_room() before receiving a descriptor. */
void app_janitor_close(const struct app_janitor *janitor, int fd);

/* Gives the thread a moment to finish, and then leaves it behind. */
void app_janitor_stop(struct app_janitor *janitor);
