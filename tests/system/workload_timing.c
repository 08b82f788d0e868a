/* Workloads about when threads run, and in which state they stop. */
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <sys/wait.h>

#include "workload.h"

static void *work_and_rest(void *argument)
{
	long style = (long)argument;

	for (int i = 0; i < 200; i++) {
		spin(500 * NS_PER_US);
		if (style % 3 == 0)
			clock_sleep(300 * NS_PER_US);
		else if (style % 3 == 1)
			sched_yield();
	}
	print_thread("worker");
	return NULL;
}

static void *timed_work_and_rest(void *style)
{
	time_this_thread();
	return work_and_rest(style);
}

/* More threads than CPUs, which sleep, yield or only compute. */
static void mixed(long unused)
{
	pthread_t threads[6];

	for (long i = 0; i < (long)ARRAY_SIZE(threads); i++)
		threads[i] = start_thread(timed_work_and_rest, (void *)i);
	for (size_t i = 0; i < ARRAY_SIZE(threads); i++)
		pthread_join(threads[i], NULL);
}

/* Long reads are preempted inside the kernel, which shows as R+. */
static void *read_zeros(void *unused)
{
	static char buffer[16 << 20];
	SCOPED(close) int fd = open("/dev/zero", O_RDONLY);

	for (uint64_t end = clock_ns(CLOCK_MONOTONIC) + 200 * NS_PER_MS; clock_ns(CLOCK_MONOTONIC) < end;)
		CHECK(read(fd, buffer, sizeof(buffer)) > 0);
	print_thread("reader");
	return NULL;
}

static int nap(void *unused)
{
	clock_sleep(10 * NS_PER_MS);
	return 0;
}

/* Leaves its CPU in the states R, R+, S, D, T, X and Z. */
static void states(long unused)
{
	static char stack[64 << 10];
	pid_t child = fork();

	pin(1);
	if (child == 0) {
		print_thread("stopped");
		raise(SIGSTOP);
		_exit(0);
	}
	CHECK(waitpid(child, NULL, WUNTRACED) == child);
	nap(NULL);
	kill(child, SIGCONT);
	for (int i = 0; i < 5; i++)
		nap(NULL); /* Meanwhile the child is a zombie. */
	await_child(child);
	await_child(clone(nap, stack + sizeof(stack), CLONE_VFORK | SIGCHLD, NULL));

	pthread_t reader = start_thread(read_zeros, NULL);

	work_and_rest((void *)1);
	pthread_join(reader, NULL);
}

/* One process is woken through a pipe, by another that a timer wakes. */
static void wakeups(long count)
{
	int ends[2];
	char byte = 0;

	CHECK(pipe(ends) == 0);

	pid_t child = fork();

	for (long i = 0; i < count; i++) {
		if (child)
			clock_sleep(5 * NS_PER_MS);
		CHECK((child ? write(ends[1], &byte, 1) : read(ends[0], &byte, 1)) == 1);
	}
	print_thread(child ? "timed" : "piped");
	if (child)
		await_child(child);
}

/* Two processes on CPU 1 bounce a byte for that many milliseconds. */
static void bounce(long ms)
{
	uint64_t end = clock_ns(CLOCK_MONOTONIC) + (uint64_t)ms * NS_PER_MS;
	int ping[2], pong[2];
	char more = 1;

	pin(1);
	CHECK(pipe(ping) == 0 && pipe(pong) == 0);

	pid_t child = fork();

	while (more && child) {
		more = (char)(clock_ns(CLOCK_MONOTONIC) < end);
		CHECK(write(ping[1], &more, 1) == 1 && read(pong[0], &more, 1) == 1);
	}
	while (more)
		CHECK(read(ping[0], &more, 1) == 1 && write(pong[1], &more, 1) == 1);
	print_thread("bouncer");
	if (child)
		await_child(child);
}

/* Holds CPU 1 at real-time priority for that many milliseconds. */
static void hog(long ms)
{
	set_name("hog");
	pin(1);
	set_fifo(50);
	print_thread("before");
	spin((uint64_t)ms * NS_PER_MS);
	print_thread("after");
}

static void burn(long ms)
{
	set_name("burner");
	if (getenv("TIMED"))
		time_this_thread();
	spin((uint64_t)ms * NS_PER_MS);
	print_thread("burner");
}

const struct workload timing_workloads[] = {
	{ "mixed", mixed }, { "states", states }, { "wakeups", wakeups }, { "bounce", bounce },
	{ "hog", hog },	    { "burn", burn },	  { NULL, NULL },
};
