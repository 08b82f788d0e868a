/* Workloads that go on for long, for the daemon. */
#include <sched.h>
#include <semaphore.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "workload.h"

enum {
	PAIRS = 5
};

static void *answer(void *argument)
{
	set_name("server");
	while (sem_wait(argument) == 0)
		spin(5 * NS_PER_US);
	return NULL;
}

/* Each round is two wakeups, and four switches on an otherwise idle machine. */
static void *ask(void *argument)
{
	uint64_t period = *(const uint64_t *)argument, next = clock_ns(CLOCK_MONOTONIC);
	unsigned seed = (unsigned)gettid();
	sem_t request;

	CHECK(sem_init(&request, 0, 0) == 0);
	start_thread(answer, &request);
	set_name("client");
	while (sem_post(&request) == 0) {
		struct timespec due = clock_timespec(next += period / 2 + (uint64_t)rand_r(&seed) % period);

		clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, NULL);
	}
	return NULL;
}

/* That many requests a second, at random intervals, until it is killed. */
static void serve(long rate)
{
	uint64_t period = PAIRS * NS_PER_S / (uint64_t)MAX(rate, 1);

	for (int i = 0; i < PAIRS; i++)
		start_thread(ask, &period);
	pause();
}

/* That many short processes a second, each with a name of its own and a thread, until it is killed. */
static void churn(long rate)
{
	for (unsigned number = 0;; number++) {
		pid_t child = fork();
		char name[16];

		if (child == 0) {
			snprintf(name, sizeof(name), "churn-%u", number);
			set_name(name);
			execl("/proc/self/exe", "workload", "idle-thread", NULL);
			_exit(1);
		}
		await_child(child);
		clock_sleep(NS_PER_S / (uint64_t)MAX(rate, 1));
	}
}

static void *do_little(void *unused)
{
	spin(200 * NS_PER_US);
	return NULL;
}

static void idle_thread(long unused)
{
	pthread_join(start_thread(do_little, NULL), NULL);
}

static int nap_for(void *ms)
{
	clock_sleep((uint64_t)ms * NS_PER_MS);
	return 0;
}

/* Is uninterruptible for that many milliseconds, as a parent is during a vfork. */
static void stuck(long ms)
{
	static char stack[64 << 10];

	set_name("stuck");
	print_thread("stuck");
	await_child(clone(nap_for, stack + sizeof(stack), CLONE_VFORK | SIGCHLD, (void *)ms));
}

static pthread_barrier_t herd_is_whole;

static void *graze(void *yields)
{
	set_name("grazer");
	pthread_barrier_wait(&herd_is_whole);
	for (;;)
		if (yields)
			sched_yield();
	return NULL;
}

/* That many threads that are always runnable, for a minute at most. They yield if the number is negative. */
static void herd(long count)
{
	CHECK(pthread_barrier_init(&herd_is_whole, NULL, (unsigned)labs(count) + 1) == 0);
	alarm(60);
	for (long i = 0; i < labs(count); i++)
		start_thread(graze, count < 0 ? &herd_is_whole : NULL);
	print_thread("herd");
	pthread_barrier_wait(&herd_is_whole);
	pause();
}

/* Holds its own mmap lock nearly all the time, on CPU 1, until it is killed. */
static void remap(long unused)
{
	const size_t size = 64 << 20;
	void *pages = mmap(NULL, size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	CHECK(pages != MAP_FAILED);
	madvise(pages, size, MADV_NOHUGEPAGE);
	for (size_t offset = 0; offset < size; offset += 4096)
		(void)((volatile char *)pages)[offset];
	pin(1);
	print_thread("remap");
	for (int protection = PROT_NONE;; protection ^= PROT_READ)
		CHECK(mprotect(pages, size, protection) == 0);
}

#ifdef __x86_64__
/* Sleeps for that many milliseconds in the 32-bit call 162, which is nanosleep; the 64-bit one is sync. */
static void sleep_in_32_bits(long ms)
{
	int32_t *time =
		mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_32BIT, -1, 0);
	long result = 162;

	CHECK(time != MAP_FAILED);
	time[1] = (int32_t)(ms * (long)NS_PER_MS);
	print_thread("sleeper");
	__asm__ volatile("int $0x80" : "+a"(result) : "b"(time), "c"(0) : "r8", "r9", "r10", "r11", "memory");
	CHECK(result == 0);
}
#endif

const struct workload steady_workloads[] = {
	{ "serve", serve },
	{ "churn-forever", churn },
	{ "idle-thread", idle_thread },
	{ "stuck", stuck },
	{ "herd", herd },
	{ "remap", remap },
#ifdef __x86_64__
	{ "sleep-32", sleep_in_32_bits },
#endif
	{ NULL, NULL },
};
