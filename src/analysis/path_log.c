#include "analysis/path_log.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "base/macros.h"

enum {
	RECORDS_PER_PAGE = 2048
};

struct path_page {
	uint32_t number;
	bool is_dirty;
	union path_record records[RECORDS_PER_PAGE];
};

/* /tmp is often in memory, which would defeat the purpose. */
const char *path_log_directory(void)
{
	const char *chosen = getenv("TMPDIR");

	return chosen && *chosen ? chosen : "/var/tmp";
}

static bool open_file(struct path_log *log)
{
	SCOPED(free) char *path = NULL;

	if (asprintf(&path, "%s/schedscope-XXXXXX", path_log_directory()) < 0) {
		path = NULL;
		return false;
	}
	log->fd = mkostemp(path, O_CLOEXEC);
	log->has_file = log->fd >= 0;
	return log->has_file && unlink(path) == 0;
}

static off_t offset_of(const struct path_page *page)
{
	return (off_t)page->number * (off_t)sizeof(page->records);
}

/* Gives the page's place to another. A transfer that falls short sets no errno, and means a full disk. */
static bool swap(struct path_log *log, struct path_page *page, uint32_t number, bool is_new)
{
	const ssize_t size = sizeof(page->records);

	errno = ENOSPC;
	if (page->is_dirty && (!(log->has_file || open_file(log)) ||
			       pwrite(log->fd, page->records, (size_t)size, offset_of(page)) != size))
		return false;
	page->number = number;
	page->is_dirty = false;
	return is_new || pread(log->fd, page->records, (size_t)size, offset_of(page)) == size;
}

/* Returns NULL after a failure. */
static union path_record *find(struct path_log *log, uint32_t index, bool writes)
{
	uint32_t number = index / RECORDS_PER_PAGE;
	struct path_page **page = &log->pages[number % PATH_LOG_PAGES];

	if (!log->error && !*page && !(*page = calloc(1, sizeof(**page))))
		log->error = ENOMEM;
	if (!log->error && (*page)->number != number && !swap(log, *page, number, index == log->count))
		log->error = errno;
	if (log->error)
		return NULL;
	(*page)->is_dirty |= writes;
	return &(*page)->records[index % RECORDS_PER_PAGE];
}

uint32_t path_log_add(struct path_log *log, union path_record record)
{
	if (log->count == UINT32_MAX)
		log->error = EFBIG;

	union path_record *place = find(log, log->count, true);

	if (!place)
		return 0;
	*place = record;
	return ++log->count;
}

union path_record path_log_get(struct path_log *log, uint32_t number)
{
	const union path_record *place = number ? find(log, number - 1, false) : NULL;

	return place ? *place : (union path_record){ 0 };
}

void path_log_set(struct path_log *log, uint32_t number, union path_record record)
{
	union path_record *place = number ? find(log, number - 1, true) : NULL;

	if (place)
		*place = record;
}

void path_log_release(struct path_log *log)
{
	for (size_t i = 0; i < PATH_LOG_PAGES; i++)
		free(log->pages[i]);
	if (log->has_file)
		close(log->fd);
}
