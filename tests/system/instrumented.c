#include "instrumented.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <sys/time.h>
#include <sys/wait.h>

#include "apps/protocol.h"
#include "task_clock.h"

/* Reading that clock is a system call. A loop of nothing else would flood a recorder that traces those. */
void busy_for(uint64_t cpu_ns)
{
	for (uint64_t end = clock_ns(CLOCK_THREAD_CPUTIME_ID) + cpu_ns;
	     clock_ns(CLOCK_THREAD_CPUTIME_ID) < end;)
		for (uint64_t next = clock_ns(CLOCK_MONOTONIC) + 200 * NS_PER_US;
		     clock_ns(CLOCK_MONOTONIC) < next;)
			continue;
}

void run_threads(void *(*function)(void *), size_t count)
{
	pthread_t threads[8];

	for (size_t i = 0; i < count; i++)
		CHECK(pthread_create(&threads[i], NULL, function, NULL) == 0);
	for (size_t i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
}

static void introduce(const char *role)
{
	printf("{\"role\": \"%s\", \"tid\": %d, \"pid\": %d}\n", role, gettid(), getpid());
}

static void pairs(long count)
{
	while (count--) {
		schedscope_begin("outer");
		schedscope_begin_id(7);
		schedscope_end();
		schedscope_end();
	}
}

static pthread_barrier_t all_computing;

static void *request(void *unused)
{
	const struct schedscope_variable variables[] = { { "size", 42.5, NULL }, { "key", 0, "a\"b" } };
	cpu_set_t cpus = { { 2 } };
	SCOPED(close) int task_clock = task_clock_open();

	schedscope_name_thread("handler");
	CHECK(sched_setaffinity(0, sizeof(cpus), &cpus) == 0);
	SCHEDSCOPE_FUNCTION();

	uint64_t before = task_clock_read(task_clock);

	schedscope_begin("compute");
	pthread_barrier_wait(&all_computing);
	busy_for(60 * NS_PER_MS);
	schedscope_marker_with("miss", variables, 2);
	schedscope_end();
	printf("{\"role\": \"handler\", \"tid\": %d, \"pid\": %d, \"on_cpu_ns\": %" PRIu64 "}\n", gettid(),
	       getpid(), task_clock_read(task_clock) - before);
	schedscope_counter("depth", 3);
	SCHEDSCOPE_SCOPE("=nap;\033\xff");
	clock_sleep(40 * NS_PER_MS);
	return NULL;
}

static void requests(long count)
{
	pthread_barrier_init(&all_computing, NULL, (unsigned)count);
	run_threads(request, (size_t)count);
}

/* For each line of input: a number is that many pairs, and a letter is an act. */
static void obey(long unused)
{
	char line[32];

	schedscope_marker("start");
	introduce("main");
	while (fgets(line, sizeof(line), stdin)) {
		if (*line == 'b')
			schedscope_begin("held");
		if (*line == 'e')
			schedscope_end();
		if (*line == 't')
			schedscope_trigger("by hand");
		if (*line == 'k')
			__builtin_trap();
		if (*line == 'c')
			closefrom(3);
		if (*line == 'n')
			schedscope_name_thread("renamed");
		pairs(strtol(line, NULL, 10));
		printf("%d\n", *line == 'f' ? schedscope_logger_flush(NULL) : (int)*schedscope_readers_);
	}
}

static void on_alarm(int number)
{
	schedscope_begin("handler");
	schedscope_end();
}

static void *few_pairs(void *unused)
{
	pairs(10);
	schedscope_begin("abandoned");
	return NULL;
}

/* Threads that come and go, a fork, an unmatched end, deep recursion and a storm of signals. */
static void hardships(long unused)
{
	struct itimerval often = { { 0, 100 }, { 0, 100 } };

	schedscope_end();
	for (int i = 0; i < 25; i++)
		run_threads(few_pairs, 4);
	for (int depth = 0; depth < 300; depth++)
		schedscope_begin("deep");
	for (int depth = 0; depth < 300; depth++)
		schedscope_end();
	schedscope_begin("forking");
	printf("{\"role\": \"parent\", \"pid\": %d, \"flow\": %" PRIu64 "}\n", getpid(),
	       schedscope_flow_process_scoped(1));
	if (fork() == 0) {
		schedscope_end();
		pairs(5);
		printf("{\"role\": \"child\", \"pid\": %d, \"flow\": %" PRIu64 "}\n", getpid(),
		       schedscope_flow_process_scoped(1));
		exit(0);
	}
	wait(NULL);
	schedscope_end();
	sigaction(SIGALRM, &(struct sigaction){ .sa_handler = on_alarm }, NULL);
	setitimer(ITIMER_REAL, &often, NULL);
	errno = EDOM;
	pairs(30000);
	CHECK(errno == EDOM);
	setitimer(ITIMER_REAL, &(struct itimerval){ 0 }, NULL);
}

static void flood(long count)
{
	CHECK(schedscope_profiler_configure(
		      NULL,
		      &(struct schedscope_profiler_options){ sizeof(struct schedscope_profiler_options),
							     64 << 10, 0, 0, 0 },
		      NULL) == 0);
	introduce("main");
	SCHEDSCOPE_FUNCTION();
	pairs(count);
}

/* The test watches for system calls between the two lines. */
static void without_system_calls(long count)
{
	pairs(1);
	CHECK(write(STDOUT_FILENO, "before\n", 7) == 7);
	pairs(count);
	schedscope_marker("marker");
	schedscope_counter("counter", 1);
	schedscope_flow_step(schedscope_flow_from_pointer(&count));
	CHECK(write(STDOUT_FILENO, "after\n", 6) == 6);
}

/* Claims to be another process's thread, and then scribbles over its shared memory for a while. */
static void hostile(long victim)
{
	schedscope_marker("own");

	struct shm_header *header =
		(void *)((char *)schedscope_readers_ - offsetof(struct shm_header, readers));
	struct shm_ring *ring = header->rings;
	const struct shm_record forged[] = { { 0, SHM_THREAD, 0, 16, (uint32_t)victim },
					     { 0, SHM_BEGIN, 0, 16, 0 } };
	int fd = 0;
	unsigned seed = 1;

	while (fcntl(fd, F_GET_SEALS) < 0 || !(fcntl(fd, F_GET_SEALS) & F_SEAL_SHRINK))
		CHECK(++fd < 1024);
	CHECK(pwrite(fd, forged, sizeof(forged), (off_t)(ring->offset + ring->head)) == sizeof(forged));
	ring->head += sizeof(forged);
	clock_sleep(300 * NS_PER_MS);
	CHECK(ftruncate(fd, 0) < 0);
	for (uint64_t end = clock_ns(CLOCK_MONOTONIC) + NS_PER_S; clock_ns(CLOCK_MONOTONIC) < end;
	     clock_sleep(NS_PER_MS)) {
		header->ring_count = (uint32_t)rand_r(&seed);
		for (size_t i = 0; i < SHM_RINGS; i++) {
			header->rings[i].head += (uint64_t)rand_r(&seed) % 4096 * 8;
			header->rings[i].offset = i % 2 ? ring->offset : (uint64_t)rand_r(&seed) << (i % 40);
			header->rings[i].size = 1U << rand_r(&seed) % 32;
			header->rings[i].dropped += i == 5;
		}
	}
	_exit(0);
}

static void logged(long unused)
{
	struct schedscope_error error;
	char root[16];

	CHECK(schedscope_logger_open("absent/first", SCHEDSCOPE_FORMAT_CSV, &error) == -ENOENT &&
	      strstr(error.message, "absent/first.csv"));
	CHECK(schedscope_logger_open("first", 0x3f, &error) == 0 &&
	      schedscope_logger_open("again", 0, &error) == -EALREADY);
	schedscope_logger_flush_every(0);
	requests(1);
	CHECK(schedscope_logger_flush(&error) == 0 &&
	      system("cp first.pftrace flushed") == 0); // NOLINT(cert-env33-c)
	CHECK(schedscope_logger_set_root("second", &error) == 0 &&
	      schedscope_logger_set_formats(SCHEDSCOPE_FORMAT_CSV, &error) == 0);
	CHECK(schedscope_logger_get_root(root, sizeof(root)) == 6 && strcmp(root, "second") == 0);
	pairs(2);
	CHECK(schedscope_logger_close_files(&error) == 0);
	pairs(100);
	CHECK(schedscope_logger_close(&error) == 0 && strcmp(schedscope_version(), SCHEDSCOPE_VERSION) == 0);
}

int main(int argc, char **argv)
{
	const struct workload scenes[] = { { "requests", requests },
					   { "obey", obey },
					   { "hardships", hardships },
					   { "flood", flood },
					   { "quiet", without_system_calls },
					   { "hostile", hostile },
					   { "logged", logged },
					   { NULL, NULL } };
	const struct workload *const lists[] = { scenes, counting_scenes, load_scenes };

	setlinebuf(stdout);
	for (size_t i = 0; argc > 1 && i < ARRAY_SIZE(lists); i++) {
		for (const struct workload *scene = lists[i]; scene->name; scene++) {
			if (strcmp(scene->name, argv[1]) == 0) {
				scene->run(argc > 2 ? strtol(argv[2], NULL, 10) : 0);
				return 0;
			}
		}
	}
	errx(2, "usage: instrumented NAME [NUMBER]");
}
