#include "cli/child.h"

#include <fcntl.h>
#include <grp.h>
#include <poll.h>
#include <pwd.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/error.h"
#include "cli/signals.h"
#include "cli/ui.h"

/* We learn of a command's end just before its last switch. */
#define LAST_SWITCH_GRACE (2 * NS_PER_MS)

#define TERMINATE_TIMEOUT (2 * NS_PER_S)
#define SILENT_WAIT NS_PER_S

struct start_failure {
	int errnum;
	int changing_user;
};

int child_set_user(struct child *child, const char *user, struct schedscope_error *err)
{
	const struct passwd *account = getpwnam(user);
	char *end;
	unsigned long number = strtoul(user, &end, 10);

	if (!account && end != user && !*end && number == (uid_t)number)
		account = getpwuid((uid_t)number);
	if (!account)
		return error_set(err, -ENOENT,
				 "there is no user '%s'; give a name or uid that 'getent passwd' lists",
				 user);
	child->user = user;
	child->uid = account->pw_uid;
	child->gid = account->pw_gid;
	if (setenv("HOME", account->pw_dir, 1) || setenv("USER", account->pw_name, 1) ||
	    setenv("LOGNAME", account->pw_name, 1))
		return error_no_memory(err);

	while (getgrouplist(account->pw_name, child->gid, child->groups, &child->group_count) < 0) {
		free(child->groups);
		child->groups = calloc((size_t)child->group_count, sizeof(*child->groups));
		if (!child->groups)
			return error_no_memory(err);
	}
	return 0;
}

static bool become_user(const struct child *child)
{
	return setgroups((size_t)child->group_count, child->groups) == 0 && setgid(child->gid) == 0 &&
	       setuid(child->uid) == 0;
}

static _Noreturn void execute(const struct child *child, int report_fd)
{
	signals_restore();
	setrlimit(RLIMIT_NOFILE, &child->file_limit);
	if (child->stdout_to_stderr)
		dup2(STDERR_FILENO, STDOUT_FILENO);

	struct start_failure failure = { .changing_user = child->user && !become_user(child) };

	if (!failure.changing_user)
		execvp(child->argv[0], child->argv);
	failure.errnum = errno;
	_exit(write(report_fd, &failure, sizeof(failure)) < 0 ? 126 : 127);
}

static int explain(const struct child *child, struct start_failure failure, struct schedscope_error *err)
{
	const char *program = child->argv[0];

	if (failure.changing_user)
		return error_from_errno(err, failure.errnum, "--user needs root; cannot become '%s'",
					child->user);
	if (failure.errnum == ENOENT)
		return error_set(err, -ENOENT,
				 "cannot run '%s': not found; check the name, or give its full path "
				 "(sudo changes PATH)",
				 program);
	if (failure.errnum == EACCES)
		return error_set(err, -EACCES,
				 "cannot run '%s': permission denied; check that it is an executable file",
				 program);
	return error_from_errno(err, failure.errnum, "cannot run '%s'", program);
}

/* A child that inherited our raised priority would preempt others in its first slice, and be reported so. */
static pid_t fork_at_nice(int nice)
{
	int our_nice = getpriority(PRIO_PROCESS, 0);

	setpriority(PRIO_PROCESS, 0, nice);

	pid_t pid = fork();
	int errnum = errno;

	if (pid != 0)
		setpriority(PRIO_PROCESS, 0, our_nice);
	errno = errnum;
	return pid;
}

int child_start(struct child *child, struct schedscope_error *err)
{
	int report[2];

	if (pipe2(report, O_CLOEXEC) < 0)
		return explain(child, (struct start_failure){ .errnum = errno }, err);

	pid_t pid = fork_at_nice(child->nice);
	int errnum = errno;

	if (pid == 0)
		execute(child, report[1]);
	close(report[1]);
	if (pid < 0) {
		close(report[0]);
		return explain(child, (struct start_failure){ .errnum = errnum }, err);
	}
	child->pid = pid;
	child->report_fd = report[0];
	return 0;
}

int child_await_start(struct child *child, int timeout_ms, struct schedscope_error *err)
{
	struct start_failure failure = { 0 };

	if (poll(&(struct pollfd){ child->report_fd, POLLIN, 0 }, 1, timeout_ms) <= 0)
		return 0;

	/* A successful exec closes the pipe without a word. */
	bool failed = read(child->report_fd, &failure, sizeof(failure)) > 0;

	close(child->report_fd);
	if (!failed)
		return 1;
	TEMP_FAILURE_RETRY(waitpid(child->pid, NULL, 0));
	child->pid = 0;
	return explain(child, failure, err);
}

static bool child_reap(struct child *child)
{
	if (!child->pid || waitpid(child->pid, &child->status, WNOHANG) != child->pid)
		return false;
	child->pid = 0;
	return true;
}

bool child_has_ended(struct child *child)
{
	if (!child_reap(child))
		return false;
	child->ended_by_itself = !signals_stop_requested();
	clock_sleep(LAST_SWITCH_GRACE);
	return true;
}

int child_report_status(const struct child *child)
{
	int status = child->status;

	if (!child->ended_by_itself)
		return EXIT_SUCCESS;
	if (WIFSIGNALED(status)) {
		ui_say("%s was ended by signal %d (%s).", child->argv[0], WTERMSIG(status),
		       strsignal(WTERMSIG(status)));
		return 128 + WTERMSIG(status);
	}
	if (WEXITSTATUS(status))
		ui_say("%s exited with %d.", child->argv[0], WEXITSTATUS(status));
	return WEXITSTATUS(status);
}

static bool ends_within(struct child *child, uint64_t ns)
{
	for (uint64_t start = clock_ns(CLOCK_MONOTONIC); child->pid && !child_reap(child);
	     clock_sleep(10 * NS_PER_MS))
		if (clock_ns(CLOCK_MONOTONIC) - start >= ns)
			return false;
	return true;
}

void child_finish(struct child *child)
{
	if (ends_within(child, 0))
		return;
	if (signals_interrupted_children() && getpgid(child->pid) == getpgrp()) {
		if (!ends_within(child, SILENT_WAIT))
			ui_say("Waiting for %s (pid %d), which got the Ctrl-C too. Another one ends the wait.",
			       child->argv[0], child->pid);
		ends_within(child, UINT64_MAX);
		return;
	}
	kill(child->pid, SIGTERM);
	ui_say("Sent SIGTERM to %s (pid %d), since the recording has ended.", child->argv[0], child->pid);
	if (!ends_within(child, TERMINATE_TIMEOUT))
		ui_warn("%s (pid %d) has not ended on SIGTERM, and is left running", child->argv[0],
			child->pid);
}

void child_release(struct child *child)
{
	free(child->groups);
}
