/* Finds what would keep the daemon from starting. It creates nothing, and claims nothing that one holds. */
#include <libgen.h>
#include <string.h>
#include <sys/stat.h>

#include "base/error.h"
#include "daemon/control.h"
#include "daemon/daemon.h"

/* The daemon creates a directory that is missing, but not its parent. */
static int check_directory(const char *flag, const char *path, struct schedscope_error *err)
{
	char copy[PATH_MAX];
	struct stat status;
	int rc = stat(path, &status);

	snprintf(copy, sizeof(copy), "%s", path);
	if (rc < 0 && errno == ENOENT)
		rc = stat(path = dirname(copy), &status);
	if (rc < 0 && errno == EACCES)
		return 0;
	if (rc < 0 || !S_ISDIR(status.st_mode))
		return error_set(err, -EINVAL, "%s: there is no directory %s; create it, or choose another",
				 flag, path);
	return 0;
}

static int check_paths(const struct daemon_options *options, struct schedscope_error *err)
{
	struct sockaddr_un address;

	if (control_address(options->socket, &address, err) < 0)
		return -EINVAL;

	int rc = check_directory("--socket", dirname(address.sun_path), err);

	return rc == 0 && options->needs_store ? check_directory("--dir", options->store.path, err) : rc;
}

int daemon_check(const struct daemon_options *options, struct schedscope_error *err)
{
	SCOPED(free) struct session *session = calloc(1, sizeof(*session));
	SCOPED(free) struct flight *flight = calloc(1, sizeof(*flight));
	int rc = session && flight ? check_paths(options, err) : error_no_memory(err);

	if (rc < 0)
		return rc;
	/* Only probes get attached, since nothing else tells whether the kernel accepts them. */
	rc = flight_open(flight, session, &options->capture, &options->flight,
			 (struct flight_listener){ .log = options->log }, err);
	for (size_t i = 0; rc == 0 && warnings_at(&session->capture.warnings, i); i++)
		options->log.warn("%s", warnings_at(&session->capture.warnings, i));
	flight_close(flight);
	session_close(session);
	return rc;
}
