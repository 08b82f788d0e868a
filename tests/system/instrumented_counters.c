/* Performance counters, beside what the kernel says of the same thread in other ways. */
#include <errno.h>
#include <linux/perf_event.h>
#include <math.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "instrumented.h"

enum {
	PAGES = 200
};

static void touch_pages(size_t count)
{
	size_t size = count * (size_t)getpagesize();
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	CHECK(memory != MAP_FAILED && madvise(memory, size, MADV_NOHUGEPAGE) == 0);
	munmap(memset(memory, 1, size), size);
}

static void print_values(const char *role, const struct schedscope_value *values, size_t count)
{
	flockfile(stdout);
	printf("{\"role\": \"%s\", \"values\": {", role);
	for (size_t i = 0; i < count; i++) {
		CHECK(!isnan(values[i].value) == (values[i].status <= SCHEDSCOPE_MULTIPLEXED));
		printf("%s\"%s\": [%.0f, %u]", i ? ", " : "", values[i].name,
		       isnan(values[i].value) ? -1 : values[i].value, values[i].status);
	}
	puts("}}");
	funlockfile(stdout);
}

static void *measure(void *unused)
{
	struct schedscope_value values[4];

	schedscope_measure_begin(NULL, "both");
	schedscope_begin("touch");
	touch_pages(PAGES);
	schedscope_end();
	schedscope_measure_begin_id(NULL, 3);
	busy_for(20 * NS_PER_MS);
	clock_sleep(20 * NS_PER_MS);
	print_values("inner", values, schedscope_measure_end(values, 4));
	print_values("outer", values, schedscope_measure_end(values, 4));
	return NULL;
}

/* Three threads at once, each of which must be charged for its own work alone. */
static void counted(long unused)
{
	CHECK(schedscope_counters_add(NULL, "task-clock, faults", NULL) == 0 &&
	      schedscope_counters_add_id(NULL, PERF_TYPE_SOFTWARE, 999, NULL) == 0);
	CHECK(schedscope_counters_register(NULL) == 3);
	run_threads(measure, 3);
}

static void modes(long unused)
{
	struct schedscope_value values[SCHEDSCOPE_MAX_COUNTERS];
	struct schedscope_profiler_options options = { sizeof(options), 8 << 20, 0, 2, 0 };
	struct schedscope_profiler *profiler = NULL;
	struct schedscope_error error;

	CHECK(schedscope_profiler_new(&options, &profiler, &error) == 0);
	CHECK(schedscope_counters_add(profiler, "task-clock page-fault minor-faults cs cpu-clock", &error) ==
		      -ENOENT &&
	      strstr(error.message, "'page-faults'"));
	CHECK(schedscope_counters_remove(profiler, "cs", &error) == 0);
	CHECK(schedscope_counters_remove(profiler, "cs", &error) == -ENOENT);
	CHECK(schedscope_counters_set_mode(profiler, NULL, SCHEDSCOPE_MODE_RAW, &error) == 0);
	CHECK(schedscope_counters_set_mode(profiler, "task-clock", SCHEDSCOPE_MODE_RATE, &error) == 0);
	CHECK(schedscope_counters_register(profiler) == 2 && schedscope_counters_left(profiler) == 1);
	CHECK(schedscope_counters_registered(profiler, values, 9) == 2 &&
	      strcmp(values[1].name, "minor-faults") == 0);
	CHECK(schedscope_counters_read_every(profiler, 5 * NS_PER_MS, &error) == 0);
	schedscope_counters_read(profiler, values, 9);
	for (int i = 0; i < 2; i++) {
		touch_pages(PAGES);
		busy_for(10 * NS_PER_MS);
		clock_sleep(90 * NS_PER_MS);
		print_values("reading", values, schedscope_counters_read(profiler, values, 9));
	}
	schedscope_counters_deregister(profiler);
	CHECK(schedscope_counters_left(profiler) == 3 && schedscope_counters_read(profiler, values, 9) == 0);

	options.most_per_pass = 1;
	options.timeout_ns = 300 * NS_PER_MS;
	CHECK(schedscope_profiler_configure(profiler, &options, &error) == 0);
	SCHEDSCOPE_MULTIPASS(profiler, "slow")
	{
		clock_sleep(160 * NS_PER_MS);
	}
	print_values("timed-out", values, schedscope_passes_result(profiler, values, 9));
	SCHEDSCOPE_MULTIPASS(profiler, "left early")
	{
		break;
	}
	print_values("left", values, schedscope_passes_result(profiler, values, 9));
	schedscope_profiler_free(profiler);
}

/* Another default profiler with every counter, and then a set-up and its teardown. It ends without flushing.
 */
static void lifetimes(long unused)
{
	struct schedscope_value values[SCHEDSCOPE_MAX_REGISTERED];
	struct schedscope_profiler *profiler = NULL;

	CHECK(schedscope_profiler_new(NULL, &profiler, NULL) == 0 &&
	      schedscope_counters_add(profiler, "all", NULL) == 0);
	schedscope_counters_register(profiler);
	schedscope_profiler_set_default(profiler);
	print_values("all", values, schedscope_counters_read(NULL, values, ARRAY_SIZE(values)));
	schedscope_profiler_free(profiler);

	CHECK(schedscope_setup("setup", NULL) == 0);
	schedscope_begin("set up");
	schedscope_end();
	CHECK(schedscope_teardown(NULL) == 0);
	print_values("torn down", values, schedscope_counters_read(NULL, values, ARRAY_SIZE(values)));

	CHECK(schedscope_logger_open("periodic.csv", 0, NULL) == 0);
	schedscope_logger_flush_every(20 * NS_PER_MS);
	schedscope_marker("flushed");
	clock_sleep(400 * NS_PER_MS);
	syscall(SYS_exit_group, 0); /* The library would notice _exit(). */
}

const struct workload counting_scenes[] = {
	{ "lifetimes", lifetimes }, { "counted", counted }, { "modes", modes }, { NULL, NULL }
};
