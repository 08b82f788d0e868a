#include "cli/output.h"

#include <fcntl.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/stat.h>

#include "base/units.h"
#include "cli/ui.h"

void output_find_owner(uid_t *owner, gid_t *group)
{
	const char *uid = getenv("SUDO_UID"), *gid = getenv("SUDO_GID");
	bool is_sudo = geteuid() == 0 && uid && gid;

	*owner = is_sudo ? (uid_t)strtoul(uid, NULL, 10) : (uid_t)-1;
	*group = is_sudo ? (gid_t)strtoul(gid, NULL, 10) : (gid_t)-1;
}

bool output_names_stdout(const char *path)
{
	return strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0;
}

bool output_names_stream(const char *path)
{
	return output_names_stdout(path) || output_file_is_stream(path);
}

int output_open(struct output_file *output, const char *path, struct schedscope_error *err)
{
	struct output_file_options options = { .advice = "choose another file with -o" };

	if (output_names_stdout(path)) {
		*output = (struct output_file){ .fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0),
						.label = "standard output" };
		return output->fd < 0 ? error_from_write(err, errno, output->label) : 0;
	}
	output_find_owner(&options.owner, &options.group);
	options.has_owner = options.owner != (uid_t)-1;
	return output_file_open(output, path, options, err);
}

int output_check(const char *path, struct schedscope_error *err)
{
	struct output_file output;

	if (output_names_stream(path))
		return 0;

	int rc = output_open(&output, path, err);

	output_file_close(&output, NULL);
	return rc;
}

/* Without this, writing would go on past a truncation, and leave a file of the right size with a hole. */
void output_guard(const struct output_file *output)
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
static int write_anew(struct output_file *output, uint64_t size, struct schedscope_error *err)
{
	char path[PATH_MAX];
	struct output_file copy;
	struct stat status;
	off_t done = 0;

	memcpy(path, output->path, sizeof(path));
	for (unsigned number = 1; lstat(path, &status) == 0; number++)
		snprintf(path, sizeof(path), "%.4080s.%u", output->path, number);

	int rc = output_open(&copy, path, err);

	while (rc == 0 && (uint64_t)done < size)
		if (sendfile(copy.fd, output->fd, &done, size - (uint64_t)done) <= 0)
			rc = error_from_write(err, errno, path);
	if (rc == 0)
		rc = output_file_commit(&copy, err);

	int close_rc = output_file_close(&copy, rc < 0 ? NULL : err);

	memcpy(output->path, path, sizeof(path));
	return rc < 0 ? rc : close_rc;
}

int output_verify(struct output_file *output, uint64_t size, struct schedscope_error *err)
{
	char link[32], moved_to[PATH_MAX] = "";
	struct schedscope_error cause;
	struct stat status;

	if (!output->is_regular || fstat(output->fd, &status) < 0)
		return 0;
	if ((uint64_t)status.st_size != size)
		return error_set(
			err, -EIO,
			"%s is damaged: another program cut it or wrote to it during the recording (we wrote %s, "
			"and it holds %s); record again, to a file that nothing else uses",
			output->label, units_size(size).text, units_size((uint64_t)status.st_size).text);
	if (is_named(output->path, &status))
		return 0;
	snprintf(link, sizeof(link), "/proc/self/fd/%d", output->fd);
	if (readlink(link, moved_to, sizeof(moved_to) - 1) > 0 && is_named(moved_to, &status)) {
		ui_warn("%s was moved during the recording, to %s", output->label, moved_to);
		memcpy(output->path, moved_to, sizeof(moved_to));
	} else if (write_anew(output, size, &cause) == 0) {
		ui_warn("%s was removed during the recording, so it is written anew as %s", output->label,
			output->path);
	} else {
		return error_set(err, cause.code,
				 "the recording is lost: %s was removed meanwhile, and we %s", output->label,
				 cause.message);
	}
	output->label = output->path;
	return 0;
}
