/* Delays that no packaged program plants on demand. It ends by printing its pid and a figure in ns. */
#include <err.h>
#include <fcntl.h>
#include <linux/io_uring.h>
#include <sched.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <time.h>
#include <unistd.h>

#define MS 1000000L
#define SECOND (1000 * MS)
#define MIB (1L << 20)

static long checked(long result, const char *what)
{
	if (result == -1)
		err(1, "%s", what);
	return result;
}

#define CHECK(call) checked((long)(call), #call)

static long now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * SECOND + time.tv_nsec;
}

static struct timespec timespec_of(long ns)
{
	return (struct timespec){ ns / SECOND, ns % SECOND };
}

/* Thousands of timers expire in one interrupt, five times. Each has many watchers, which makes it slow. */
static void timer_storm(void)
{
	enum {
		TIMERS = 2000,
		WATCHERS = 100
	};
	int timers[TIMERS], watchers[WATCHERS];
	struct rlimit files;

	CHECK(getrlimit(RLIMIT_NOFILE, &files));
	files.rlim_cur = files.rlim_max;
	CHECK(setrlimit(RLIMIT_NOFILE, &files));
	for (int i = 0; i < WATCHERS; i++)
		watchers[i] = (int)CHECK(epoll_create1(0));
	for (int i = 0; i < TIMERS; i++) {
		timers[i] = (int)CHECK(timerfd_create(CLOCK_MONOTONIC, 0));
		for (int j = 0; j < WATCHERS; j++)
			CHECK(epoll_ctl(watchers[j], EPOLL_CTL_ADD, timers[i],
					&(struct epoll_event){ .events = EPOLLIN }));
	}
	puts("ready");
	fflush(stdout);
	getchar();
	for (int storm = 0; storm < 5; storm++) {
		struct itimerspec expiry = { .it_value = timespec_of(now() + 100 * MS) };

		for (int i = 0; i < TIMERS; i++)
			CHECK(timerfd_settime(timers[i], TFD_TIMER_ABSTIME, &expiry, NULL));
		usleep(150000);
	}
	puts("done");
	fflush(stdout);
	getchar();
}

/* Reads the file's start over and over, past the cache. The figure is the time spent awaiting completions. */
static long read_by_ring(const char *path)
{
	const long size = 4 * MIB;
	struct io_uring_params layout = { 0 };
	int file = (int)CHECK(open(path, O_RDONLY | O_DIRECT));
	int ring = (int)CHECK(syscall(SYS_io_uring_setup, 1, &layout));
	int access = PROT_READ | PROT_WRITE;
	char *queues = (char *)CHECK(mmap(NULL, layout.sq_off.array + sizeof(uint32_t), access, MAP_SHARED,
					  ring, IORING_OFF_SQ_RING));
	struct io_uring_sqe *request =
		(void *)CHECK(mmap(NULL, sizeof(*request), access, MAP_SHARED, ring, IORING_OFF_SQES));
	const struct io_uring_cqe *results = (void *)(queues + layout.cq_off.cqes);
	_Atomic uint32_t *submitted = (void *)(queues + layout.sq_off.tail);
	_Atomic uint32_t *completed = (void *)(queues + layout.cq_off.head);
	long buffer = CHECK(mmap(NULL, size, access, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0));
	long waited = 0;

	for (long stop = now() + SECOND; now() < stop; ++*completed) {
		*request = (struct io_uring_sqe){ IORING_OP_READ, .fd = file, .addr = buffer, .len = size };
		++*submitted;
		CHECK(syscall(SYS_io_uring_enter, ring, 1, 0, 0, NULL, 0));
		waited -= now();
		CHECK(syscall(SYS_io_uring_enter, ring, 0, 1, IORING_ENTER_GETEVENTS, NULL, 0));
		waited += now();
		if (results[*completed % layout.cq_entries].res != size)
			errx(1, "a read failed");
	}
	return waited;
}

/* Returns a field, counted from 1, of a file of numbers. */
static long field_of(const char *path, int field)
{
	FILE *file = fopen(path, "r");
	char word[64];

	while (field--)
		if (!file || fscanf(file, "%63s", word) != 1)
			errx(1, "cannot read %s", path);
	fclose(file);
	return strtol(word, NULL, 10);
}

/* Touches one new page after another for a second, or until all of them are touched. */
static void touch(int file, int access, off_t offset)
{
	const long size = 256 * MIB, page = sysconf(_SC_PAGESIZE), stop = now() + SECOND;
	char *pages = (char *)CHECK(
		mmap(NULL, size, access, MAP_PRIVATE | (file < 0 ? MAP_ANONYMOUS : 0), file, offset));

	CHECK(madvise(pages, size, MADV_RANDOM));
	for (volatile char *byte = pages; byte < pages + size && now() < stop; byte += page)
		if (access & PROT_WRITE)
			*byte = 1;
		else
			(void)*byte;
}

/* The figure is what delay accounting says of its waits for the disk. */
static long read_by_mapping(const char *path)
{
	touch((int)CHECK(open(path, O_RDONLY)), PROT_READ, 512 * MIB);
	return field_of("/proc/self/stat", 42) * SECOND / sysconf(_SC_CLK_TCK);
}

/* The figure is what delay accounting says of its waits for a CPU. */
static long spin_as(uint32_t policy)
{
	struct {
		uint32_t size, policy;
		uint64_t flags;
		uint32_t nice, priority;
		uint64_t runtime, deadline, period;
	} class = { sizeof(class), policy, 0, 0, policy == SCHED_FIFO, 5 * MS, 50 * MS, 50 * MS };

	CHECK(syscall(SYS_sched_setattr, 0, &class, 0));

	long before = field_of("/proc/self/schedstat", 2);

	for (long stop = now() + 500 * MS; now() < stop;)
		;
	return field_of("/proc/self/schedstat", 2) - before;
}

int main(int argc, char **argv)
{
	const char *command = argc > 1 ? argv[1] : "";
	long figure = 0;

	if (strcmp(command, "timer-storm") == 0)
		timer_storm();
	else if (strcmp(command, "read-by-ring") == 0 && argc == 3)
		figure = read_by_ring(argv[2]);
	else if (strcmp(command, "read-by-mapping") == 0 && argc == 3)
		figure = read_by_mapping(argv[2]);
	else if (strcmp(command, "allocate") == 0)
		touch(-1, PROT_READ | PROT_WRITE, 0);
	else if (strcmp(command, "spin-on-a-budget") == 0)
		figure = spin_as(SCHED_DEADLINE);
	else if (strcmp(command, "spin-in-real-time") == 0)
		figure = spin_as(SCHED_FIFO);
	else
		errx(2, "unknown command");
	printf("%d %ld\n", getpid(), figure);
	return 0;
}
