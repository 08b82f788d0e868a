#include "cli/output.h"

#include <fcntl.h>
#include <string.h>

#include "base/error.h"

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

struct output_file_options output_options(void)
{
	struct output_file_options options = { .advice = "choose another file with -o" };

	output_find_owner(&options.owner, &options.group);
	options.has_owner = options.owner != (uid_t)-1;
	return options;
}

int output_open(struct output_file *output, const char *path, struct schedscope_error *err)
{
	if (output_names_stdout(path)) {
		*output = (struct output_file){ .fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0),
						.label = "standard output" };
		return output->fd < 0 ? error_from_write(err, errno, output->label) : 0;
	}
	return output_file_open(output, path, output_options(), err);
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
