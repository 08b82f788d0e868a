/* A scene has a thread that sleeps on one thing, and is named after the scene. */
#pragma once

#include <stdint.h>
#include <unistd.h>

enum {
	NAP_MS = 30,
	PAGE = 4096
};

struct scene {
	const char *name;
	void (*prepare)(void);
	void (*sleep)(void);
	void (*wake)(void);
	enum {
		IN_ALL,
		BY_NAME
	} played;
};

/* Each ends with a zeroed row. */
extern const struct scene descriptor_scenes[], futex_scenes[], process_scenes[], file_scenes[],
	limit_scenes[];

extern const char *scene_name;

/* Ends the program if the result is negative. */
int must(long result);

void nap(void);

/* These two concern SIGUSR1, which the second sends to the sleeper. */
void block_signal(void);
void send_signal(void);
