/* An instrumented program that a collector has found. Opening and freeing it can wait for that program. */
#pragma once

#include "apps/app_reader.h"
#include "capture/app_credentials.h"
#include "capture/app_janitor.h"

enum app_stage {
	APP_UNDECIDED, /* The task filter has yet to choose it. */
	APP_OPENING,   /* The finder has it. */
	APP_OPEN,
	APP_FAILED
};

struct app {
	struct app *next;
	struct app *next_request;
	_Atomic enum app_stage stage;
	uint64_t since; /* It has recorded nothing for us before that. */
	uint64_t inode;

	/* The ways to its memory. Each can be -1. */
	int call;	 /* Its connection. A program that hands nothing over waits for us to hang up. */
	int handed;	 /* A descriptor that came through that. */
	long descriptor; /* Its own. */
	uint32_t called; /* Our SHM_CALLED() bit. */
	bool has_called;

	struct app_reader reader;
	struct app_janitor *janitor;
	int pidfd;
	struct credentials credentials; /* As they were when it called, or when we attached. */
	bool has_trusted_user;		/* Root, or our own. */
	bool has_lasting_lock;		/* It goes only with the mapping. */
	bool missed_start;

	/* For the thread that drains. */
	uint64_t found_at;
	uint64_t complete_until;
	uint64_t next_check;
	uint64_t ended_at;  /* When we noticed; 0 until then. */
	bool has_successor; /* Its process has made more memory since. */
};

/* What every memfd has in common. */
struct memfd_traits {
	long mount;
	dev_t device;
};

struct memfd_traits memfd_traits_find(void);

/* Returns NULL when out of memory. */
struct app *app_new(int32_t pid, struct app_janitor *janitor);

/* Takes the descriptor that the program has sent, if it has. */
void app_receive(struct app *app);

/* Opens the memory and attaches. Returns a negative errno value on failure: -ESRCH if there is no program. */
int app_open(struct app *app, struct memfd_traits memfds);

/* Tells a program that is recording for us already to stop. It reads none of its records. */
void app_decline(struct app *app, struct memfd_traits memfds);

/* Whether nothing can write to the memory any more. It never waits. */
bool app_has_ended(const struct app *app);

void app_free(struct app *app);
