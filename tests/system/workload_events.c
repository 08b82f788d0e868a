/* Workloads that fire tracepoints with known fields. */
#include <fcntl.h>
#include <netinet/in.h>
#include <signal.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "workload.h"

enum {
	BLOCK_SIZE = 4096,
	MARK = 0x5c0be
};

static void ignore(int number)
{
}

/* Returns a socket bound to loopback, and its address. */
static int bound_socket(int type, struct sockaddr_in *address)
{
	socklen_t size = sizeof(*address);
	int fd = socket(AF_INET, type, 0);

	*address = (struct sockaddr_in){ .sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	CHECK(bind(fd, (void *)address, size) == 0 && getsockname(fd, (void *)address, &size) == 0);
	return fd;
}

/* Closing with unread data resets the connection. */
static void use_network(void)
{
	struct sockaddr_in address;
	SCOPED(close) int listener = bound_socket(SOCK_STREAM, &address);
	SCOPED(close) int client = socket(AF_INET, SOCK_STREAM, 0);

	CHECK(listen(listener, 1) == 0 && connect(client, (void *)&address, sizeof(address)) == 0);
	CHECK(write(client, "hello", 5) == 5 && close(accept(listener, NULL, NULL)) == 0);
}

static void use_memory(void)
{
	size_t size = (size_t)64 * BLOCK_SIZE;
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	SCOPED(close) int adjustment = open("/proc/self/oom_score_adj", O_WRONLY);

	CHECK(memory != MAP_FAILED && munmap(memset(memory, 1, size), size) == 0);
	CHECK(write(adjustment, "123", 3) == 3);
}

/* In the current directory, past the page cache where its file system allows. */
static void use_disk(long round)
{
	static _Alignas(BLOCK_SIZE) char block[BLOCK_SIZE];
	SCOPED(close) int fd = open("scratch", O_WRONLY | O_CREAT, 0600);

	fcntl(fd, F_SETFL, O_DIRECT);
	CHECK(pwrite(fd, block, sizeof(block), round * BLOCK_SIZE) == BLOCK_SIZE && fsync(fd) == 0);
}

/* That many rounds of signals, sockets, memory, disk, locks, timers and forks. */
static void assorted(long rounds)
{
	SCOPED(close) int lock = memfd_create("lock", 0);

	set_name("assorted");
	signal(SIGUSR1, ignore);
	print_thread("begin");
	for (long round = 0; round < rounds; round++) {
		pid_t child = fork();

		if (child == 0)
			_exit(0);
		await_child(child);
		CHECK(kill(getpid(), SIGUSR1) == 0 && flock(lock, LOCK_SH) == 0);
		use_network();
		use_memory();
		use_disk(round);
		spin(2 * NS_PER_MS);
		clock_sleep(NS_PER_MS);
	}
	print_thread("end");
}

/* Calls getpriority() that many times, with MARK and the call's number as its arguments. */
static void calls(long count)
{
	print_thread("caller");
	for (long i = 0; i < count; i++)
		syscall(SYS_getpriority, MARK, i);
	print_thread("caller");
}

/* Sends itself signals that it ignores, under several names. */
static void signals(long count)
{
	static const char *const names[] = { "red", "green", "reddish", "a[1]*" };
	static const int numbers[] = { SIGURG, SIGWINCH, SIGCHLD };

	print_thread("sender");
	for (long i = 0; i < count; i++) {
		set_name(names[i % (long)ARRAY_SIZE(names)]);
		CHECK((i % 5 ? kill(getpid(), numbers[i % 3]) : raise(numbers[i % 3])) == 0);
	}
}

static void *make_a_call(void *role)
{
	syscall(SYS_getpriority, MARK, 0);
	spin(20 * NS_PER_MS);
	print_thread(role);
	return NULL;
}

static void *call_on_cue(void *role)
{
	char cue;

	CHECK(read(STDIN_FILENO, &cue, 1) == 1);
	return make_a_call(role);
}

/* A thread and a child that exist at once and wait for a byte each, and then one of each made later. */
static void family(long unused)
{
	pid_t child = fork();

	if (child == 0) {
		set_name("early-child");
		_exit(call_on_cue((char[]){ "early child" }) != NULL);
	}

	pthread_t thread = start_thread(call_on_cue, (char[]){ "early thread" });

	print_thread("ready");
	call_on_cue((char[]){ "main" });
	pthread_join(thread, NULL);
	await_child(child);
	pthread_join(start_thread(make_a_call, (char[]){ "late thread" }), NULL);
	if ((child = fork()) == 0)
		execl("/proc/self/exe", "workload", "calls", "1", NULL);
	await_child(child);
}

/* Holds CPU 1 as a real-time thread for that many milliseconds, inside read(). */
static void reader(long ms)
{
	static char buffer[16 << 20];
	SCOPED(close) int fd = open("/dev/urandom", O_RDONLY);

	pin(1);
	set_fifo(10);
	for (uint64_t end = clock_ns(CLOCK_MONOTONIC) + (uint64_t)ms * NS_PER_MS;
	     clock_ns(CLOCK_MONOTONIC) < end;)
		CHECK(read(fd, buffer, sizeof(buffer)) > 0);
}

const struct workload event_workloads[] = {
	{ "assorted", assorted }, { "calls", calls },	{ "signals", signals },
	{ "family", family },	  { "reader", reader }, { NULL, NULL },
};
