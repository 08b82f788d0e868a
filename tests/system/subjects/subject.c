/* A program to take stacks of. Each test builds it with the flags that it is about. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <dlfcn.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

#define FRAME __attribute__((noinline))
/* After a call, so that it is not a tail call. */
#define KEEP_FRAME() __asm__ volatile("" ::: "memory")
#define TEXT(name) #name
#define NAME(name) TEXT(name)

#ifndef LEAF
#define LEAF spin
#endif

static long long budget_ns;
static int channel[2];
static _Atomic pid_t sleeper;
static volatile int remaining_depth;

static long long now(clockid_t clock)
{
	struct timespec time;

	clock_gettime(clock, &time);
	return time.tv_sec * 1000000000LL + time.tv_nsec;
}

static long long cpu_time(void)
{
	return now(CLOCK_THREAD_CPUTIME_ID);
}

FRAME void burn(long long ns) __asm__(NAME(LEAF));
FRAME void burn(long long ns)
{
	for (long long end = cpu_time() + ns; cpu_time() < end;)
		for (int i = 0; i < 200000; i++)
			KEEP_FRAME();
}

#define PART(name, percent)                                                                                  \
	static FRAME void name(void)                                                                         \
	{                                                                                                    \
		burn(budget_ns *(percent) / 100);                                                            \
		KEEP_FRAME();                                                                                \
	}

PART(sixty, 60)
PART(thirty, 30)
PART(ten, 10)

static FRAME void split(void)
{
	sixty();
	thirty();
	ten();
	KEEP_FRAME();
}

static FRAME void descend(void) // NOLINT(misc-no-recursion)
{
	if (--remaining_depth)
		descend();
	else
		burn(budget_ns);
	KEEP_FRAME();
}

static FRAME void handler(int number)
{
	burn(budget_ns); // NOLINT(bugprone-signal-handler,cert-sig30-c)
	KEEP_FRAME();
}

static FRAME void interrupted(void)
{
	signal(SIGUSR1, handler);
	raise(SIGUSR1);
	KEEP_FRAME();
}

static FRAME void read_clock(void)
{
	for (long long end = cpu_time() + budget_ns; cpu_time() < end;)
		for (int i = 0; i < 10000; i++)
			now(CLOCK_MONOTONIC);
}

static void *volatile *stub_target;

static void do_nothing(void)
{
}

static void leave_stub(int number)
{
	*stub_target = (void *)do_nothing;
}

/* Some CPUs are never interrupted at a stub's only jump, so this one jumps to itself until a timer ends. */
static FRAME void call_stub(void)
{
#ifdef __x86_64__
	struct itimerval timer = { .it_value = { budget_ns / 1000000000, budget_ns / 1000 % 1000000 } };
	char *stub;
	int distance;

	__asm__("lea pthread_testcancel@PLT(%%rip), %0" : "=r"(stub));

	char *operand = (char *)memmem(stub, 16, "\xff\x25", 2) + 2;

	memcpy(&distance, operand, sizeof(distance));
	stub_target = (void *)(operand + sizeof(distance) + distance);
	*stub_target = stub;
	signal(SIGPROF, leave_stub);
	setitimer(ITIMER_PROF, &timer, NULL);
	pthread_testcancel();
	KEEP_FRAME();
#endif
}

static FRAME void call_plugin(void)
{
	void *library = dlopen("./plugin.so", RTLD_NOW);
	void (*function)(long long) = library ? (void (*)(long long))dlsym(library, "in_plugin") : NULL;

	if (!function)
		abort();
	function(budget_ns);
	dlclose(library);
}

/* Loads a plugin where another was, after mapping many pages of code that cannot merge. */
static FRAME void swap_plugins(void)
{
	enum {
		PAGES = 20000
	};
	size_t page = (size_t)sysconf(_SC_PAGESIZE);
	char *pages = mmap(NULL, 2 * PAGES * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	void *old = dlopen("./old.so", RTLD_NOW);

	if (pages == MAP_FAILED || !old)
		abort();
	for (size_t i = 0; i < PAGES; i++) {
		if (mprotect(pages + 2 * i * page, page, PROT_READ | PROT_EXEC))
			abort();
		/* If the recorder lost reports, it would read our mappings anew, and prove nothing. */
		if (i % 500 == 0 && system(getenv("AWAIT_RECORDER")))
			abort();
	}
	dlclose(old);
	call_plugin();
	KEEP_FRAME();
}

/* The recorder can need the perf map after we have ended, so we leave it, with a link for the test. */
static void write_perf_map(const void *code, size_t size)
{
	const char *owner = getenv("MAP_OWNER"), *user = getenv("RUN_AS");
	char path[32];

	snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
	unlink(path);

	FILE *map = fopen(path, "wx");

	if (!map || symlink(path, "perf.map") ||
	    (owner && fchown(fileno(map), (uid_t)strtoul(owner, NULL, 10), 0)) ||
	    (user && setuid((uid_t)strtoul(user, NULL, 10))))
		abort();
	fprintf(map, "%lx %zx %s\n", (unsigned long)code, size, getenv("GENERATED_NAME"));
	fclose(map);
}

/* Generates a function that keeps a frame pointer and calls its second argument. */
static FRAME void call_generated(void)
{
	static const unsigned char code[] = { 0x55, 0x48, 0x89, 0xe5, 0xff, 0xd6, 0x5d, 0xc3 };
	void *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (page == MAP_FAILED)
		abort();
	write_perf_map(page, sizeof(code));
	memcpy(page, code, sizeof(code));
	((void (*)(long long, void (*)(long long)))page)(budget_ns, burn);
	KEEP_FRAME();
}

static FRAME void *wait_for_ever(void *unused)
{
	sleeper = gettid();
	pause();
	KEEP_FRAME();
	return NULL;
}

static FRAME void *wait_for_byte(void *unused)
{
	char byte;

	sleeper = gettid();
	if (read(channel[0], &byte, 1) != 1)
		abort();
	return NULL;
}

static FRAME void nap(void)
{
	usleep((useconds_t)(budget_ns / 1000));
	KEEP_FRAME();
}

static FRAME void doze(void)
{
	for (int i = 0; i < 20; i++)
		usleep(1000);
}

static FRAME void send_byte(void)
{
	if (write(channel[1], "", 1) != 1)
		abort();
}

static int is_asleep(pid_t tid)
{
	char text[64];

	snprintf(text, sizeof(text), "/proc/self/task/%d/stat", tid);

	FILE *file = fopen(text, "r");

	if (!file || !fgets(text, sizeof(text), file))
		abort();
	fclose(file);
	return strstr(text, ") S ") != NULL;
}

static pthread_t start_sleeper(void *(*run)(void *unused))
{
	pthread_t thread;

	sleeper = 0;
	if (pthread_create(&thread, NULL, run, NULL))
		abort();
	while (!sleeper || !is_asleep(sleeper))
		sched_yield();
	return thread;
}

static FRAME void block(void)
{
	if (pipe(channel))
		abort();
	start_sleeper(wait_for_ever);

	pthread_t reader = start_sleeper(wait_for_byte);

	nap();
	send_byte();
	pthread_join(reader, NULL);
	doze();
	puts("done");
	fflush(stdout);
	getchar();
}

static FRAME void *serve(void *unused)
{
	burn(budget_ns);
	KEEP_FRAME();
	return NULL;
}

static void start_threads(void)
{
	for (pthread_t thread; pthread_create(&thread, NULL, serve, NULL) == 0;)
		pthread_join(thread, NULL);
}

/* Arguments: a mode, milliseconds, and for `descend` a depth. */
int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} modes[] = { { "split", split },	 { "descend", descend }, { "signal", interrupted },
		      { "clock", read_clock },	 { "stub", call_stub },	 { "plugin", call_plugin },
		      { "jit", call_generated }, { "block", block },	 { "threads", start_threads },
		      { "swap", swap_plugins } };

	if (argc < 3)
		return 2;
	budget_ns = strtoll(argv[2], NULL, 10) * 1000000;
	remaining_depth = argc > 3 ? (int)strtol(argv[3], NULL, 10) : 1;
	for (size_t i = 0; i < sizeof(modes) / sizeof(modes[0]); i++)
		if (strcmp(argv[1], modes[i].name) == 0)
			modes[i].run();
	return 0;
}
