#include "daemon/control.h"

#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/text.h"

#define REQUEST_TIMEOUT (2 * NS_PER_S)
#define TIMEOUT (20 * NS_PER_S)

/* Each snapshot can keep a whole window in memory. */
enum {
	SNAPSHOTS_AT_ONCE = 4
};

int control_address(const char *path, struct sockaddr_un *address, struct schedscope_error *err)
{
	*address = (struct sockaddr_un){ .sun_family = AF_UNIX };
	if (!*path || strlen(path) >= sizeof(address->sun_path))
		return error_set(err, -ENAMETOOLONG, "--socket needs a path of 1 to %zu bytes",
				 sizeof(address->sun_path) - 1);
	memcpy(address->sun_path, path, strlen(path));
	return 0;
}

static int explain(const char *path, struct schedscope_error *err)
{
	return error_from_errno(err, errno, "run as root, or choose another --socket; cannot create %s",
				path);
}

/* The lock ends with its holder, so it tells a live daemon's socket from a dead one's. */
static int take_lock(struct control *control, struct schedscope_error *err)
{
	const char *path = control->address.sun_path;
	char other[sizeof(control->address.sun_path) + sizeof(".lock")];

	snprintf(other, sizeof(other), "%s", path);
	mkdir(dirname(other), 0755);
	snprintf(other, sizeof(other), "%s.lock", path);
	control->lock_fd = open(other, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
	if (control->lock_fd < 0)
		return explain(path, err);
	if (flock(control->lock_fd, LOCK_EX | LOCK_NB) < 0)
		return error_set(
			err, -EADDRINUSE,
			"a daemon is already running on %s; stop it, or give this one another --socket",
			path);
	return 0;
}

static int remove_stale_socket(const struct sockaddr_un *address, struct schedscope_error *err)
{
	SCOPED(close) int probe = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	struct stat status;

	if (lstat(address->sun_path, &status) < 0)
		return 0;
	if (!S_ISSOCK(status.st_mode))
		return error_set(err, -EEXIST, "%s exists and is not a socket; choose another --socket",
				 address->sun_path);
	if (connect(probe, (const void *)address, sizeof(*address)) == 0 || errno != ECONNREFUSED)
		return error_set(err, -EADDRINUSE,
				 "another program is already running on %s; choose another --socket",
				 address->sun_path);
	unlink(address->sun_path);
	return 0;
}

static int start_listening(struct control *control, gid_t group, struct schedscope_error *err)
{
	const char *path = control->address.sun_path;

	/* The file takes the socket's own mode, so it is never open to others. */
	control->fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	if (control->fd < 0 || fchmod(control->fd, 0600) < 0 ||
	    bind(control->fd, (const void *)&control->address, sizeof(control->address)) < 0)
		return explain(path, err);
	if ((group != (gid_t)-1 && (lchown(path, (uid_t)-1, group) < 0 ||
				    fchmodat(AT_FDCWD, path, 0660, AT_SYMLINK_NOFOLLOW) < 0)) ||
	    listen(control->fd, SOMAXCONN) < 0)
		return explain(path, err);
	return 0;
}

int control_open(struct control *control, const char *path, gid_t group, struct schedscope_error *err)
{
	int rc = control_address(path, &control->address, err);

	control->fd = control->lock_fd = -1;
	if (rc == 0 && (rc = take_lock(control, err)) == 0 &&
	    (rc = remove_stale_socket(&control->address, err)) == 0)
		rc = start_listening(control, group, err);
	control->is_open = rc == 0;
	if (rc < 0) {
		close_scoped(&control->fd);
		close_scoped(&control->lock_fd);
	}
	return rc;
}

static void drop(struct client *client)
{
	if (client->phase != CLIENT_NONE)
		close(client->fd);
	window_range_release(&client->reply);
	*client = (struct client){ 0 };
}

/* `error` is NULL if the reply is ready. */
static void begin_reply(struct client *client, const char *error)
{
	if (error || client->reply.is_broken) {
		window_range_release(&client->reply);
		snprintf(client->line, sizeof(client->line), "error %s\n",
			 error ? error : "it is out of memory");
	} else {
		snprintf(client->line, sizeof(client->line), "ok %" PRIu64 "\n", client->reply.bytes);
	}
	client->phase = CLIENT_RECEIVING;
	client->offset = 0;
}

static void answer_status(const struct control *control, struct client *client, bool as_json)
{
	SCOPED(free) char *text = NULL;
	size_t size = 0;
	FILE *out = open_memstream(&text, &size);

	if (out)
		control->handlers.status(control->handlers.context, as_json, out);
	if (!out || fclose(out))
		client->reply.is_broken = true;
	else
		window_range_add_bytes(&client->reply, text, size);
	begin_reply(client, NULL);
}

static void answer(struct control *control, struct client *client, uint64_t now)
{
	const char *request = client->line;
	size_t snapshots = 0;

	for (size_t i = 0; i < CLIENT_LIMIT; i++)
		snapshots += control->clients[i].wants_snapshot;
	client->since = now;
	if (strcmp(request, "status") == 0 || strcmp(request, "status json") == 0) {
		answer_status(control, client, strchr(request, ' '));
	} else if (!text_starts_with(request, "snapshot ")) {
		begin_reply(client,
			    "it does not know that request; use the same version of schedscope for both");
	} else if (snapshots >= SNAPSHOTS_AT_ONCE) {
		begin_reply(client, "it is sending other snapshots; try again in a few seconds");
	} else {
		client->ticket = ++control->last_ticket;
		client->wants_snapshot = true;
		client->phase = CLIENT_WAITING;
		control->handlers.snapshot(control->handlers.context,
					   strtoull(request + strlen("snapshot "), NULL, 10), client->ticket);
	}
}

static void receive(struct control *control, struct client *client, uint64_t now)
{
	ssize_t count =
		recv(client->fd, client->line + client->offset, sizeof(client->line) - 1 - client->offset, 0);

	if (count < 0 && errno == EAGAIN)
		return;
	if (count <= 0) {
		drop(client);
		return;
	}
	client->offset += (size_t)count;

	char *end = memchr(client->line, '\n', client->offset);

	if (end)
		*end = '\0';
	if (end || client->offset == sizeof(client->line) - 1)
		answer(control, client, now);
}

/* Returns at the first short write, so a fast client cannot keep us here for long either. */
static void transmit(struct client *client)
{
	for (; client->part <= client->reply.count; client->part++, client->offset = 0) {
		const struct window_part *part = client->part ? client->reply.parts[client->part - 1] : NULL;
		const uint8_t *bytes = part ? part->bytes : (const uint8_t *)client->line;
		size_t left = (part ? part->size : strlen(client->line)) - client->offset;
		ssize_t count = send(client->fd, bytes + client->offset, left, MSG_NOSIGNAL);

		if (count < 0 && errno != EAGAIN)
			break;
		client->offset += (size_t)MAX(count, 0);
		if (count < (ssize_t)left)
			return;
	}
	drop(client);
}

/* With no room, the client that has been silent for longest gives way. */
static void admit(struct control *control, uint64_t now)
{
	int fd = accept4(control->fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
	struct client *place = NULL;

	if (fd < 0)
		return;
	for (struct client *client = control->clients; client < control->clients + CLIENT_LIMIT; client++)
		if (!client->wants_snapshot && (!place || client->since < place->since))
			place = client;
	if (!place) {
		close(fd);
		return;
	}
	drop(place);
	*place = (struct client){ .phase = CLIENT_ASKING, .fd = fd, .since = now };
}

void control_prepare(const struct control *control, struct pollfd fds[CONTROL_POLL_FDS])
{
	for (size_t i = 0; i < CLIENT_LIMIT; i++) {
		const struct client *client = &control->clients[i];

		fds[i] = (struct pollfd){ .fd = -1 };
		if (client->phase == CLIENT_ASKING || client->phase == CLIENT_RECEIVING)
			fds[i] = (struct pollfd){ client->fd,
						  client->phase == CLIENT_ASKING ? POLLIN : POLLOUT, 0 };
	}
	fds[CLIENT_LIMIT] = (struct pollfd){ control->fd, POLLIN, 0 };
}

void control_serve(struct control *control, const struct pollfd fds[CONTROL_POLL_FDS], uint64_t now)
{
	for (size_t i = 0; i < CLIENT_LIMIT; i++) {
		struct client *client = &control->clients[i];

		if (client->phase == CLIENT_ASKING && fds[i].revents)
			receive(control, client, now);
		else if (client->phase == CLIENT_RECEIVING && fds[i].revents)
			transmit(client);
		if (client->phase != CLIENT_NONE &&
		    now > client->since + (client->phase == CLIENT_ASKING ? REQUEST_TIMEOUT : TIMEOUT))
			drop(client);
	}
	if (fds[CLIENT_LIMIT].revents)
		admit(control, now);
}

void control_send_snapshot(struct control *control, uint64_t ticket, struct window_range *range)
{
	for (struct client *client = control->clients; client < control->clients + CLIENT_LIMIT; client++) {
		if (client->phase == CLIENT_WAITING && client->ticket == ticket) {
			client->reply = window_range_take(range);
			begin_reply(client, NULL);
		}
	}
	window_range_release(range);
}

void control_close(struct control *control)
{
	if (!control->is_open)
		return;
	for (size_t i = 0; i < CLIENT_LIMIT; i++)
		drop(&control->clients[i]);
	unlink(control->address.sun_path);
	close(control->fd);
	close(control->lock_fd);
	control->is_open = false;
}
