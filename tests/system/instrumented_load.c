/* Programs that write much, from many threads or processes, or as those built against the release do. */
#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "apps/address.h"
#include "instrumented.h"

static void sections(long count)
{
	while (count--) {
		schedscope_begin("request");
		schedscope_end();
	}
}

static void *burst_once(void *unused)
{
	sections(80000);
	return NULL;
}

static void burst(long threads)
{
	run_threads(burst_once, (size_t)threads);
}

static void *serve(void *rounds)
{
	for (long round = 0; round < (long)rounds; round++) {
		sections(500);
		clock_sleep(25 * NS_PER_MS);
	}
	return NULL;
}

static void *swamp(void *unused)
{
	sections(100000);
	return NULL;
}

static void run_crowd(void *(*function)(void *), long argument)
{
	pthread_t threads[40];
	struct rusage use;

	for (size_t i = 0; i < ARRAY_SIZE(threads); i++)
		CHECK(pthread_create(&threads[i], NULL, function, (void *)argument) == 0);
	for (size_t i = 0; i < ARRAY_SIZE(threads); i++)
		pthread_join(threads[i], NULL);
	getrusage(RUSAGE_SELF, &use);
	printf("{\"peak_kib\": %ld}\n", use.ru_maxrss);
}

static void steady_crowd(long rounds)
{
	run_crowd(serve, rounds);
}

/* Together they write twice what all rings can hold. */
static void loud_crowd(long unused)
{
	run_crowd(swamp, 0);
}

/* All of them live at once, until the last has been started. */
static void workers(long count)
{
	int gate[2];

	CHECK(pipe(gate) == 0);
	for (long i = 0; i < count; i++) {
		if (fork() == 0) {
			close(gate[1]);
			sections(1);
			_exit(read(gate[0], &(char){ 0 }, 1) != 0);
		}
	}
	close(gate[1]);
	while (wait(NULL) > 0)
		continue;
}

static _Atomic long written;
static _Atomic unsigned next_seed;

static void nest(unsigned *seed, int depth) // NOLINT(misc-no-recursion)
{
	char name[300];
	size_t size = 1 + (size_t)rand_r(seed) % (rand_r(seed) % 50 ? 12 : sizeof(name) - 1);

	memset(name, 'a' + rand_r(seed) % 8, size);
	name[size] = '\0';
	schedscope_begin(name);
	written++;
	if (depth)
		nest(seed, depth - 1);
	schedscope_end();
}

static void *at_random(void *unused)
{
	unsigned seed = next_seed++;

	for (int phase = rand_r(&seed) % 4; phase >= 0; phase--) {
		for (int count = rand_r(&seed) % (1 << rand_r(&seed) % 17); count; count--)
			nest(&seed, rand_r(&seed) % 500 ? rand_r(&seed) % 3 : 140);
		clock_sleep((uint64_t)rand_r(&seed) % 20 * NS_PER_MS);
	}
	return NULL;
}

static void random_load(long number)
{
	unsigned seed = (unsigned)number;
	struct schedscope_profiler_options options = { .size = sizeof(options),
						       .buffer_bytes = SHM_SMALLEST_RING << number % 4 * 2 };

	CHECK(schedscope_profiler_configure(NULL, &options, NULL) == 0);
	next_seed = 1000 * seed;
	for (int wave = 0; wave < 4; wave++)
		run_threads(at_random, 1 + (size_t)rand_r(&seed) % 8);
	printf("{\"written\": %ld}\n", written);
}

static void beyond_the_limits(long unused)
{
	struct schedscope_variable variables[SHM_MOST_VALUES + 3] = { 0 };
	char name[SHM_LONGEST_NAME + 2] = "";

	memset(name, 'x', SHM_LONGEST_NAME + 1);
	schedscope_begin(name);
	schedscope_marker_with(name, variables, ARRAY_SIZE(variables));
	schedscope_marker(name + 1);
	schedscope_end();
}

/* It hands nothing over, waits for the collectors to hang up, and writes long records to a fixed ring. */
static void as_released(long count)
{
	const size_t offset = 1 << 20, size = 4 << 20;
	int fd = memfd_create(SHM_FILE_NAME, MFD_ALLOW_SEALING);

	CHECK(ftruncate(fd, (off_t)(offset + size)) == 0 && fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK) == 0);

	struct shm_header *header = mmap(NULL, offset + size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	struct shm_record *next = (void *)((char *)header + offset), *first = next;

	header->magic = SHM_MAGIC;
	for (uint32_t number = 0; number < SHM_COLLECTORS; number++) {
		SCOPED(close) int call = socket(AF_UNIX, SOCK_STREAM, 0);
		struct shm_address ours = shm_program_address(fd, (uint64_t)getpid() * SHM_READERS + number);
		struct shm_address theirs = shm_collector_address(number);

		if (bind(call, (void *)&ours.socket, ours.size) == 0 &&
		    connect(call, (void *)&theirs.socket, theirs.size) == 0)
			poll(&(struct pollfd){ call, POLLIN, 0 }, 1, 10000);
	}
	header->rings->offset = offset;
	header->rings->size = (uint32_t)size;
	header->ring_count = 1;
	*next++ = (struct shm_record){ clock_ns(CLOCK_BOOTTIME), SHM_THREAD, 0, sizeof(*next),
				       (uint32_t)gettid() };
	for (long i = 0; i < 2 * count; i++) {
		*next++ = (struct shm_record){ clock_ns(CLOCK_BOOTTIME), i % 2 ? SHM_END : SHM_BEGIN, 0,
					       sizeof(*next), 0 };
		header->rings->head = (uint64_t)(next - first) * sizeof(*next);
	}
}

const struct workload load_scenes[] = { { "burst", burst },	      { "steady-crowd", steady_crowd },
					{ "loud-crowd", loud_crowd }, { "workers", workers },
					{ "random", random_load },    { "limits", beyond_the_limits },
					{ "released", as_released },  { NULL, NULL } };
