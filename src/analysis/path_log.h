/* A list of small records that can outgrow memory. All but the pages in use are in a temporary file. */
#pragma once

#include "analysis/cause.h"
#include "event/event.h"

struct path_thread {
	int32_t tid;
	int32_t pid;
	struct comm comm;
};

/* What a thread did from `start` until its next step. Other records are given by their numbers; 0 is none. */
struct path_step {
	uint64_t start;
	uint32_t previous;
	uint32_t waker; /* The step of the thread that ended this sleep, or that created this thread. */
	uint32_t who;
	uint32_t account : 31;
	/* The path stays with the waker. Otherwise it comes back to this thread where the sleep began. */
	uint32_t stays : 1;
};

/* One call of the section that was asked for. */
struct path_call {
	uint64_t start;
	uint64_t end;
	uint32_t last_step;
	uint32_t previous;
};

union path_record {
	struct path_thread thread;
	struct path_step step;
	struct path_call call;
};

enum {
	PATH_LOG_PAGES = 256
};

/* A zeroed struct is empty. After a failure, which `error` keeps, records read as zeros. */
struct path_log {
	struct path_page *pages[PATH_LOG_PAGES];
	uint32_t count;
	int fd;
	bool has_file;
	int error; /* An errno value. */
};

/* Returns the record's number, from 1; 0 after a failure. */
uint32_t path_log_add(struct path_log *log, union path_record record);

union path_record path_log_get(struct path_log *log, uint32_t number);
void path_log_set(struct path_log *log, uint32_t number, union path_record record);

/* Returns where the temporary file goes. */
const char *path_log_directory(void);

void path_log_release(struct path_log *log);
