#include "instrument/host_threads.h"

#include <limits.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/macros.h"
#include "base/text.h"

/* A line is "TID (NAME) STATE ...". The kernel's own workers for io_uring do not keep a process alive. */
static bool keeps_process_alive(pid_t exiter, int threads, const char *tid)
{
	static const char *const ours[] = { " (" LOGGER_NAME ") ", " (" SINK_NAME ") ", " (" EXITER_NAME ") ",
					    " (iou-" };
	SCOPED(free) char *stat = NULL;
	char path[NAME_MAX + sizeof("/stat")];

	snprintf(path, sizeof(path), "%s/stat", tid);
	if (file_read_at(threads, path, 4096, &stat) < 0 || !strrchr(stat, ')'))
		return true;
	/* Each copy of the library has an exiter thread. Only the one with the lowest id may call exit(). */
	if (strstr(stat, "(" EXITER_NAME ")") && strtol(tid, NULL, 10) < exiter)
		return true;
	for (size_t i = 0; i < ARRAY_SIZE(ours); i++)
		if (text_starts_with(stat + strcspn(stat, " "), ours[i]))
			return false;
	return !text_starts_with(strrchr(stat, ')'), ") Z");
}

/*
 * A listing can miss a thread that starts meanwhile, so its length is compared with the directory's link
 * count.
 */
bool host_threads_have_ended(DIR *listing, pid_t exiter)
{
	DIR *threads = listing ? listing : opendir("/proc/self/task");
	bool is_alive = !threads;
	struct stat status;
	nlink_t count = 0;

	if (threads)
		rewinddir(threads);
	for (const struct dirent *entry; !is_alive && (entry = readdir(threads)); count++)
		is_alive =
			*entry->d_name != '.' && keeps_process_alive(exiter, dirfd(threads), entry->d_name);
	is_alive = is_alive || fstat(dirfd(threads), &status) < 0 || status.st_nlink != count;
	if (threads && threads != listing)
		closedir(threads);
	return !is_alive;
}

bool is_logger_thread(void)
{
	char name[16] = "";

	prctl(PR_GET_NAME, name);
	return strcmp(name, LOGGER_NAME) == 0 || strcmp(name, SINK_NAME) == 0;
}
