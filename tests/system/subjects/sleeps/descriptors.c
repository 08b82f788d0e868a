/* Sleeps on pipes, sockets and other descriptors, and polls of them. */
#include <arpa/inet.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/signalfd.h>
#include <sys/un.h>

#include "scene.h"

enum {
	MANY = 100,
	ROUNDS = 200
};

static int near, far; /* The sleeper's descriptor, and the other end. */
static int listener;
static struct sockaddr_storage server;
static socklen_t server_size;
static char buffer[1 << 20];

static void open_pipe(void)
{
	int ends[2];

	must(pipe(ends));
	near = ends[0];
	far = ends[1];
}

static void open_pipe_backwards(void)
{
	int ends[2];

	must(pipe(ends));
	near = ends[1];
	far = ends[0];
}

static void open_socket_pair(void)
{
	int ends[2];

	must(socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
	near = ends[0];
	far = ends[1];
}

static void open_eventfd(void)
{
	near = far = must(eventfd(0, 0));
}

static void open_signalfd(void)
{
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, SIGUSR1);
	block_signal();
	near = must(signalfd(-1, &signals, 0));
}

static void open_terminal(void)
{
	far = must(posix_openpt(O_RDWR | O_NOCTTY));
	must(unlockpt(far));
	near = must(open(ptsname(far), O_RDWR | O_NOCTTY));
}

/* Prints the scene's name and the server's port. */
static void bind_server(const void *address, socklen_t size, int type)
{
	listener = must(socket(((const struct sockaddr *)address)->sa_family, type, 0));
	must(bind(listener, address, size));
	server_size = sizeof(server);
	must(getsockname(listener, (void *)&server, &server_size));
	if (server.ss_family != AF_UNIX)
		printf("%s %d\n", scene_name, ntohs(((struct sockaddr_in *)&server)->sin_port));
}

static void bind_ipv4(int type)
{
	struct sockaddr_in address = { .sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };

	bind_server(&address, sizeof(address), type);
}

static int connect_client(int type)
{
	int fd = must(socket(server.ss_family, type, 0));

	must(connect(fd, (void *)&server, server_size));
	return fd;
}

static void connect_ends(bool near_serves, int backlog)
{
	must(listen(listener, backlog));

	int client = connect_client(SOCK_STREAM), accepted = must(accept(listener, NULL, NULL));

	near = near_serves ? accepted : client;
	far = near_serves ? client : accepted;
}

static void open_tcp_client(void)
{
	bind_ipv4(SOCK_STREAM);
	connect_ends(false, 0);
}

static void open_tcp_server(void)
{
	bind_ipv4(SOCK_STREAM);
	connect_ends(true, 8);
}

static void open_tcp_server_without_backlog(void)
{
	bind_ipv4(SOCK_STREAM);
	connect_ends(true, 0);
}

static void open_tcp6_client(void)
{
	struct sockaddr_in6 address = { .sin6_family = AF_INET6, .sin6_addr = IN6ADDR_LOOPBACK_INIT };

	bind_server(&address, sizeof(address), SOCK_STREAM);
	connect_ends(false, 8);
}

static void open_listener(void)
{
	bind_ipv4(SOCK_STREAM);
	must(listen(listener, 0));
}

static void open_full_listener(void)
{
	open_listener();
	connect_client(SOCK_STREAM);
}

static void open_udp_server(void)
{
	bind_ipv4(SOCK_DGRAM);
	near = listener;
	far = connect_client(SOCK_DGRAM);
}

static void bind_unix(void)
{
	struct sockaddr_un address = { AF_UNIX, "sleeps.socket" };

	unlink(address.sun_path);
	bind_server(&address, sizeof(address), SOCK_STREAM);
}

static void open_unix_client(void)
{
	bind_unix();
	connect_ends(false, 8);
}

static void open_unix_server(void)
{
	bind_unix();
	connect_ends(true, 8);
}

static void read_near(void)
{
	must(read(near, buffer, 8));
}

static void write_far(void)
{
	must(write(far, "1234567\n", 8));
}

static void read_often(void)
{
	for (int i = 0; i < ROUNDS; i++) {
		read_near();
		must(write(near, buffer, 8));
	}
}

static void write_often(void)
{
	for (int i = 0; i < ROUNDS; i++) {
		write_far();
		must(read(far, buffer, 8));
	}
}

static void fill_near(void)
{
	while (write(near, buffer, sizeof(buffer)) > 0)
		continue;
}

static void close_far(void)
{
	close(far);
}

static void accept_one(void)
{
	must(accept(listener, NULL, NULL));
}

static void connect_one(void)
{
	connect_client(SOCK_STREAM);
}

/* A poll has idle descriptors on both sides of the one that comes. */
static void poll_among(int count, int timeout_ms)
{
	struct pollfd fds[MANY];

	for (int i = 0; i < count; i++)
		fds[i] = (struct pollfd){ .fd = i == count * 2 / 3 ? near : must(eventfd(0, 0)),
					  .events = POLLIN };
	must(poll(fds, (nfds_t)count, timeout_ms));
	for (int i = 0; i < count; i++)
		close(fds[i].fd);
}

static void poll_few(void)
{
	poll_among(4, -1);
}

static void poll_many(void)
{
	poll_among(MANY, -1);
}

static void poll_few_in_vain(void)
{
	poll_among(4, NAP_MS);
}

static void poll_one_in_vain(void)
{
	poll_among(1, NAP_MS);
}

static void poll_nothing(void)
{
	poll(NULL, 0, NAP_MS);
}

static void select_few(void)
{
	int idle = must(eventfd(0, 0));
	fd_set set;

	FD_ZERO(&set);
	FD_SET(idle, &set);
	FD_SET(near, &set);
	must(select(FD_SETSIZE, &set, NULL, NULL, NULL));
}

/* The first wait ends by its timeout. */
static void epoll_twice(void)
{
	struct epoll_event event = { .events = EPOLLIN };
	int set = must(epoll_create1(0));

	must(epoll_ctl(set, EPOLL_CTL_ADD, must(eventfd(0, 0)), &event));
	must(epoll_ctl(set, EPOLL_CTL_ADD, near, &event));
	if (!must(epoll_wait(set, &event, 1, NAP_MS / 3)))
		must(epoll_wait(set, &event, 1, -1));
}

static void sleep_for_long(void)
{
	sleep(60);
}

const struct scene descriptor_scenes[] = {
	{ "pipe", open_pipe, read_near, write_far, IN_ALL },
	{ "pipe-full", open_pipe_backwards, fill_near, close_far, IN_ALL },
	{ "eventfd", open_eventfd, read_near, write_far, IN_ALL },
	{ "socket-pair", open_socket_pair, read_near, write_far, IN_ALL },
	{ "tcp-client", open_tcp_client, read_near, write_far, IN_ALL },
	{ "tcp-server", open_tcp_server, read_near, write_far, IN_ALL },
	{ "tcp-server-0", open_tcp_server_without_backlog, read_near, write_far, IN_ALL },
	{ "tcp-full", open_tcp_client, fill_near, close_far, IN_ALL },
	{ "tcp-often", open_tcp_server, read_often, write_often, IN_ALL },
	{ "tcp6-client", open_tcp6_client, read_near, write_far, IN_ALL },
	{ "accept", open_listener, accept_one, connect_one, IN_ALL },
	{ "queue-full", open_full_listener, connect_one, accept_one, IN_ALL },
	{ "udp-server", open_udp_server, read_near, write_far, IN_ALL },
	{ "unix-client", open_unix_client, read_near, write_far, IN_ALL },
	{ "unix-server", open_unix_server, read_near, write_far, IN_ALL },
	{ "poll", open_tcp_client, poll_few, write_far, IN_ALL },
	{ "poll-many", open_tcp_server, poll_many, write_far, IN_ALL },
	{ "poll-timeout", open_pipe, poll_few_in_vain, NULL, IN_ALL },
	{ "poll-one", open_tcp_client, poll_one_in_vain, NULL, IN_ALL },
	{ "poll-nothing", NULL, poll_nothing, NULL, IN_ALL },
	{ "select", open_pipe, select_few, write_far, IN_ALL },
	{ "epoll", open_tcp_server, epoll_twice, write_far, IN_ALL },
	{ "epoll-signal", open_signalfd, epoll_twice, send_signal, IN_ALL },
	{ "terminal", open_terminal, read_near, write_far, BY_NAME },
	{ "hang", open_tcp_client, read_near, sleep_for_long, BY_NAME },
	{ 0 },
};
