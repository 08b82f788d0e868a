/* An instrumented program that a collector has found. Opening and freeing it can wait for that program. */
#pragma once

#include "apps/app_reader.h"
#include "capture/app_credentials.h"
#include "capture/app_janitor.h"

enum app_stage {
	APP_UNDECIDED, /* The program is not yet known to match the task filter. */
	APP_OPENING,   /* The finder's thread is opening it. */
	APP_OPEN,
	APP_FAILED
};

struct app {
	struct app *next;
	struct app *next_request;
	_Atomic enum app_stage stage;
	uint64_t since; /* The program has recorded nothing for us before this time. */
	uint64_t inode;

	/* Three descriptors can lead to the program's memory. Each can be -1. */
	int call;	 /* The program's connection. One that hands nothing over waits for us to hang up. */
	int handed;	 /* The descriptor that came through the connection. */
	long descriptor; /* The number of the program's own descriptor. */
	uint32_t called; /* Our SHM_CALLED() bit. */
	bool has_called;

	struct app_reader reader;
	struct app_janitor *janitor;
	int pidfd;
	/* They are as they were when the program called, or when we attached. */
	struct credentials credentials;
	bool has_trusted_user; /* The program runs as root or as our own user. */
	bool has_lasting_lock; /* The program holds a lock that ends only with its mapping. */
	bool missed_start;

	/* The rest belongs to the draining thread. */
	uint64_t found_at;
	uint64_t complete_until;
	uint64_t next_check;
	uint64_t ended_at;  /* When we noticed the program's end; 0 until then. */
	bool has_successor; /* The process has made newer shared memory. */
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

/* Tells a program that already records for us to stop, and reads none of its records. */
void app_decline(struct app *app, struct memfd_traits memfds);

/* Returns whether nothing can write to the memory any more. It never waits. */
bool app_has_ended(const struct app *app);

void app_free(struct app *app);
