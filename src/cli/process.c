#include "cli/process.h"

#include "cli/messages.h"

/*
 * Overload is when a trace matters, and when we would get least CPU to drain the rings with. A nice
 * value that the user chose stands.
 */
int process_raise_priority(void)
{
	int nice = getpriority(PRIO_PROCESS, 0);

	if (nice == 0)
		setpriority(PRIO_PROCESS, 0, PRIO_MIN);
	return nice;
}

/* Each tracepoint takes two descriptors. */
struct rlimit process_raise_file_limit(void)
{
	struct rlimit limit = { 0 };

	if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){ limit.rlim_max, limit.rlim_max });
	return limit;
}

/* The newline goes through the queue of messages, so that its reader finds our first messages written. */
void process_announce_ready(int fd)
{
	if (fd >= 0)
		messages_write(fd, "\n");
	if (fd > STDERR_FILENO)
		messages_close(fd);
}
