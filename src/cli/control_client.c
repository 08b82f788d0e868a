#include "cli/control_client.h"

#include <sys/mman.h>
#include <sys/socket.h>

#include "base/error.h"
#include "base/file.h"
#include "base/text.h"
#include "daemon/control.h"

enum {
	TIMEOUT_SECONDS = 15,
	BUFFER_SIZE = 256 << 10
};

static int connect_to(int fd, const char *path, struct schedscope_error *err)
{
	const struct timeval timeout = { .tv_sec = TIMEOUT_SECONDS };
	struct sockaddr_un address;
	int rc = control_address(path, &address, err);

	setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof(timeout));
	setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof(timeout));
	if (rc < 0 || connect(fd, (const void *)&address, sizeof(address)) == 0)
		return rc;
	if (errno == ENOENT || errno == ECONNREFUSED)
		return error_set(
			err, -ECONNREFUSED,
			"no daemon is running on %s; start 'schedscope daemon', or name its --socket", path);
	if (errno == EACCES)
		return error_set(
			err, -EACCES,
			"cannot use %s: permission denied; use sudo, or start the daemon with a --group of yours",
			path);
	return error_from_errno(err, errno, "cannot reach the daemon on %s", path);
}

/* Returns how many bytes there were, or a negative errno value. */
static ssize_t pump(int from, int to)
{
	SCOPED(free) char *buffer = malloc(BUFFER_SIZE);
	ssize_t total = 0;

	if (!buffer)
		return -ENOMEM;
	for (ssize_t count; (count = read(from, buffer, BUFFER_SIZE)); total += count) {
		int rc = count < 0 ? error_code(errno) : file_write(to, buffer, (size_t)count);

		if (rc < 0)
			return rc;
	}
	return total;
}

static bool read_line(int fd, char *line, size_t size)
{
	for (size_t i = 0; i < size && read(fd, &line[i], 1) == 1; i++) {
		if (line[i] == '\n') {
			line[i] = '\0';
			return true;
		}
	}
	return false;
}

int control_client_send(const char *socket_path, const char *request, struct schedscope_error *err)
{
	SCOPED(close) int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	int rc = connect_to(fd, socket_path, err);
	char line[256];

	if (rc < 0)
		return rc;
	snprintf(line, sizeof(line), "%s\n", request);
	if (send(fd, line, strlen(line), MSG_NOSIGNAL) < 0 || !read_line(fd, line, sizeof(line)))
		return error_set(err, -EPROTO, "the daemon on %s did not answer; see its log", socket_path);
	if (text_starts_with(line, "error "))
		return error_set(err, -EBUSY, "the daemon refused: %s", line + strlen("error "));
	if (!text_starts_with(line, "ok "))
		return error_set(err, -EPROTO, "%s is not a schedscope daemon's socket; check --socket",
				 socket_path);

	int reply = memfd_create("reply", MFD_CLOEXEC);

	if (reply < 0)
		return error_from_errno(err, errno, "cannot hold the daemon's reply");
	if (pump(fd, reply) == strtoll(line + strlen("ok "), NULL, 10))
		return reply;
	close(reply);
	return error_set(err, -EPROTO, "the daemon on %s broke off its answer; see its log, and try again",
			 socket_path);
}

int control_client_copy(int reply, int fd)
{
	lseek(reply, 0, SEEK_SET);

	ssize_t count = pump(reply, fd);

	return (int)MIN(count, 0);
}
