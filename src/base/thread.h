#pragma once

#include <pthread.h>

/* Starts a thread that takes no signals. Returns 0 or a positive errno value. */
int thread_start(pthread_t *thread, const char *name, void *(*run)(void *argument), void *argument);
