/* The command that runs during a recording. */
#pragma once

#include <stdbool.h>
#include <sys/resource.h>
#include <sys/types.h>

#include <schedscope/common.h>

struct child {
	char **argv;
	int nice;
	struct rlimit file_limit;
	bool stdout_to_stderr;

	const char *user; /* It is NULL if the command runs as we do. */
	uid_t uid;
	gid_t gid;
	gid_t *groups;
	int group_count;

	pid_t pid;     /* It is 0 unless the command is running. */
	int report_fd; /* This pipe is open until the command has started. */
	int status;
	bool ended_by_itself;
};

/* Takes a name or a number. Sets HOME, USER and LOGNAME in our own environment, for the child. */
int child_set_user(struct child *child, const char *user, struct schedscope_error *err);

int child_start(struct child *child, struct schedscope_error *err);

/* Returns 1 once the command's program is running, 0 if that takes longer, or a negative errno value. */
int child_await_start(struct child *child, int timeout_ms, struct schedscope_error *err);

/* Returns whether the command has just ended, once its last switch has happened too. */
bool child_has_ended(struct child *child);

/* Says so if the command failed by itself. Returns the exit status that passes that on. */
int child_report_status(const struct child *child);

/* Lets a command that got a Ctrl-C finish. Any other that still runs gets SIGTERM, and a moment to end. */
void child_finish(struct child *child);

void child_release(struct child *child);
