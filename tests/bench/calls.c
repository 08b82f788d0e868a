/*
 * Workloads that fire one kind of tracepoint and never schedule. As in pingpong.c, short windows alternate
 * with a control, which also keeps the rate within what the tracers can store. A busy neighbour slows the
 * kernel far more than a read of the clock, so the control makes system calls, unless those are what is
 * traced.
 *
 * Usage: calls CPU WINDOWS getppid|flock|udp     Prints "CALL_NS CONTROL_NS" for each window.
 */
#include <err.h>
#include <netinet/in.h>
#include <sched.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "base/macros.h"

enum {
	CALLS_PER_WINDOW = 100,
	CLOCK_READS_PER_CONTROL = 6000,
	TRANSFERS_PER_CONTROL = 300
};

static void call_getppid(int fd)
{
	getppid();
}

static void call_flock(int fd)
{
	if (flock(fd, LOCK_SH))
		err(1, "flock");
}

static void send_to_self(int fd)
{
	char byte = 0;

	if (write(fd, &byte, 1) != 1 || read(fd, &byte, 1) != 1)
		err(1, "udp");
}

static void run_control(bool may_call, const int ends[2])
{
	char byte = 0;

	for (int i = 0; !may_call && i < CLOCK_READS_PER_CONTROL; i++)
		clock_ns(CLOCK_MONOTONIC);
	for (int i = 0; may_call && i < TRANSFERS_PER_CONTROL; i++)
		if (write(ends[1], &byte, 1) != 1 || read(ends[0], &byte, 1) != 1)
			err(1, "pipe");
}

static int open_looped_socket(void)
{
	struct sockaddr_in address = { .sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	socklen_t size = sizeof(address);
	int fd = socket(AF_INET, SOCK_DGRAM, 0);

	if (bind(fd, (void *)&address, size) || getsockname(fd, (void *)&address, &size) ||
	    connect(fd, (void *)&address, size))
		err(1, "socket");
	return fd;
}

int main(int argc, char **argv)
{
	cpu_set_t cpus;
	int ends[2];

	if (argc != 4)
		errx(2, "usage: calls CPU WINDOWS getppid|flock|udp");

	bool is_udp = strcmp(argv[3], "udp") == 0;
	void (*call)(int fd) = is_udp			       ? send_to_self
			       : strcmp(argv[3], "flock") == 0 ? call_flock
							       : call_getppid;
	int fd = is_udp ? open_looped_socket() : memfd_create("lock", 0);

	CPU_ZERO(&cpus);
	CPU_SET(strtoul(argv[1], NULL, 10), &cpus);
	if (sched_setaffinity(0, sizeof(cpus), &cpus) || pipe(ends))
		err(1, "setup");
	for (size_t left = strtoul(argv[2], NULL, 10); left; left--) {
		uint64_t start = clock_ns(CLOCK_MONOTONIC);

		for (int i = 0; i < CALLS_PER_WINDOW; i++)
			call(fd);

		uint64_t middle = clock_ns(CLOCK_MONOTONIC);

		run_control(call != call_getppid, ends);

		uint64_t end = clock_ns(CLOCK_MONOTONIC);

		printf("%.1f %.0f\n", (double)(middle - start) / CALLS_PER_WINDOW, (double)(end - middle));
	}
	return 0;
}
