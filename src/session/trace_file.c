#include "session/trace_file.h"

#include <fcntl.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/file.h"
#include "base/units.h"

/* Without O_APPEND, writing would go on past a truncation, and leave a file of the right size with a hole. */
void trace_file_guard(const struct output_file *output)
{
	if (output->is_regular)
		fcntl(output->fd, F_SETFL, fcntl(output->fd, F_GETFL) | O_APPEND);
}

static bool is_named(const char *path, const struct stat *file)
{
	struct stat named;

	return stat(path, &named) == 0 && named.st_dev == file->st_dev && named.st_ino == file->st_ino;
}

/* Takes the first free one of PATH, PATH.1 and so on, since another recording may have the name now. */
static int write_anew(struct output_file *output, uint64_t size, struct output_file_options options,
		      struct schedscope_error *err)
{
	char path[PATH_MAX];
	struct output_file copy;
	struct stat status;
	off_t done = 0;

	memcpy(path, output->path, sizeof(path));
	for (unsigned number = 1; lstat(path, &status) == 0; number++)
		snprintf(path, sizeof(path), "%.4080s.%u", output->path, number);

	int rc = output_file_open(&copy, path, options, err);

	while (rc == 0 && (uint64_t)done < size)
		if (sendfile(copy.fd, output->fd, &done, size - (uint64_t)done) <= 0)
			rc = error_from_write(err, errno, path);
	if (rc == 0)
		rc = output_file_commit(&copy, err);

	int close_rc = output_file_close(&copy, rc < 0 ? NULL : err);

	memcpy(output->path, path, sizeof(path));
	return rc < 0 ? rc : close_rc;
}

int trace_file_verify(struct output_file *output, uint64_t size, struct output_file_options options,
		      struct schedscope_error *err)
{
	char moved_to[PATH_MAX] = "";
	struct schedscope_error cause;
	struct stat status;

	if (!output->is_regular || fstat(output->fd, &status) < 0)
		return TRACE_FILE_IN_PLACE;
	if ((uint64_t)status.st_size != size)
		return error_set(
			err, -EIO,
			"%s is damaged: another program cut it or wrote to it during the recording (we wrote %s, "
			"and it holds %s); record again, to a file that nothing else uses",
			output->label, units_size(size).text, units_size((uint64_t)status.st_size).text);
	if (is_named(output->path, &status))
		return TRACE_FILE_IN_PLACE;
	if (readlink(file_path_of(output->fd).text, moved_to, sizeof(moved_to) - 1) > 0 &&
	    is_named(moved_to, &status)) {
		memcpy(output->path, moved_to, sizeof(moved_to));
		return TRACE_FILE_MOVED;
	}
	if (write_anew(output, size, options, &cause) < 0)
		return error_set(err, cause.code,
				 "the recording is lost: %s was removed meanwhile, and we %s", output->label,
				 cause.message);
	return TRACE_FILE_REWRITTEN;
}
