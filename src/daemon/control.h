/*
 * The daemon's socket. A client sends one line: "status", "status json" or "snapshot NS". It gets
 * "ok SIZE" and that many bytes, or "error MESSAGE". Nothing here ever waits for a client.
 */
#pragma once

#include <poll.h>
#include <sys/un.h>

#include <schedscope/common.h>

#include "daemon/window_range.h"

#define DEFAULT_SOCKET_PATH "/run/schedscope/control.sock"

enum {
	CLIENT_LIMIT = 16,
	CONTROL_POLL_FDS = CLIENT_LIMIT + 1
};

struct control_handlers {
	void (*status)(void *context, bool as_json, FILE *out);
	/* Asks for a snapshot, which goes to control_send_snapshot() with that ticket. */
	void (*snapshot)(void *context, uint64_t ns, uint64_t ticket);
	void *context;
};

struct client {
	enum {
		CLIENT_NONE,
		CLIENT_ASKING,
		CLIENT_WAITING, /* The client waits for its snapshot. */
		CLIENT_RECEIVING
	} phase;
	int fd;
	uint64_t since;
	uint64_t ticket;
	char line[160]; /* Holds the request, and then the first line of the reply. */
	size_t offset;	/* The position in the line, or in the part that is being sent. */
	size_t part;	/* Part 0 is the line, and the reply's parts follow. */
	struct window_range reply;
	bool wants_snapshot;
};

/* A zeroed struct can be closed. */
struct control {
	struct control_handlers handlers;
	struct sockaddr_un address;
	bool is_open;
	int fd;
	int lock_fd;
	uint64_t last_ticket;
	struct client clients[CLIENT_LIMIT];
};

int control_address(const char *path, struct sockaddr_un *address, struct schedscope_error *err);

/* Only we and the group, unless that is -1, can connect. */
int control_open(struct control *control, const char *path, gid_t group, struct schedscope_error *err);

/* Fills in the descriptors to wait for. */
void control_prepare(const struct control *control, struct pollfd fds[CONTROL_POLL_FDS]);

void control_serve(struct control *control, const struct pollfd fds[CONTROL_POLL_FDS], uint64_t now);

/* Takes over the range. */
void control_send_snapshot(struct control *control, uint64_t ticket, struct window_range *range);

void control_close(struct control *control);
