#include "instrument/catalog.h"

#include <inttypes.h>
#include <linux/perf_event.h>
#include <strings.h>
#include <sys/syscall.h>

#include "base/error.h"
#include "base/text.h"
#include "instrument/host.h"

#define CACHE(cache, operation, result)                                                                      \
	PERF_TYPE_HW_CACHE, (PERF_COUNT_HW_CACHE_##cache | PERF_COUNT_HW_CACHE_OP_##operation << 8 |         \
			     PERF_COUNT_HW_CACHE_RESULT_##result << 16)

static const struct {
	const char *name;
	const char *alias;
	uint32_t type;
	uint64_t config;
} known[] = {
	{ "task-clock", NULL, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_TASK_CLOCK },
	{ "cpu-clock", NULL, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK },
	{ "page-faults", "faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS },
	{ "minor-faults", NULL, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS_MIN },
	{ "major-faults", NULL, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS_MAJ },
	{ "context-switches", "cs", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES },
	{ "cpu-migrations", "migrations", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_MIGRATIONS },
	{ "cycles", "cpu-cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES },
	{ "instructions", NULL, PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS },
	{ "cache-references", NULL, PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_REFERENCES },
	{ "cache-misses", NULL, PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_MISSES },
	{ "branches", "branch-instructions", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_INSTRUCTIONS },
	{ "branch-misses", NULL, PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_MISSES },
	{ "bus-cycles", NULL, PERF_TYPE_HARDWARE, PERF_COUNT_HW_BUS_CYCLES },
	{ "ref-cycles", NULL, PERF_TYPE_HARDWARE, PERF_COUNT_HW_REF_CPU_CYCLES },
	{ "stalled-cycles-frontend", NULL, PERF_TYPE_HARDWARE, PERF_COUNT_HW_STALLED_CYCLES_FRONTEND },
	{ "stalled-cycles-backend", NULL, PERF_TYPE_HARDWARE, PERF_COUNT_HW_STALLED_CYCLES_BACKEND },
	{ "L1-dcache-loads", NULL, CACHE(L1D, READ, ACCESS) },
	{ "L1-dcache-load-misses", NULL, CACHE(L1D, READ, MISS) },
	{ "L1-dcache-stores", NULL, CACHE(L1D, WRITE, ACCESS) },
	{ "L1-icache-loads", NULL, CACHE(L1I, READ, ACCESS) },
	{ "L1-icache-load-misses", NULL, CACHE(L1I, READ, MISS) },
	{ "LLC-loads", NULL, CACHE(LL, READ, ACCESS) },
	{ "LLC-load-misses", NULL, CACHE(LL, READ, MISS) },
	{ "LLC-stores", NULL, CACHE(LL, WRITE, ACCESS) },
	{ "LLC-store-misses", NULL, CACHE(LL, WRITE, MISS) },
	{ "dTLB-loads", NULL, CACHE(DTLB, READ, ACCESS) },
	{ "dTLB-load-misses", NULL, CACHE(DTLB, READ, MISS) },
	{ "iTLB-loads", NULL, CACHE(ITLB, READ, ACCESS) },
	{ "iTLB-load-misses", NULL, CACHE(ITLB, READ, MISS) },
};

bool catalog_at(size_t index, struct counter *counter)
{
	if (index >= ARRAY_SIZE(known))
		return false;
	*counter = (struct counter){ .type = known[index].type, .config = known[index].config };
	snprintf(counter->name, sizeof(counter->name), "%s", known[index].name);
	return true;
}

struct counter catalog_by_id(uint32_t type, uint64_t config)
{
	struct counter counter;

	for (size_t i = 0; catalog_at(i, &counter); i++)
		if (counter.type == type && counter.config == config)
			return counter;
	counter = (struct counter){ .type = type, .config = config };
	if (type == PERF_TYPE_RAW)
		snprintf(counter.name, sizeof(counter.name), "r%" PRIx64, config);
	else
		snprintf(counter.name, sizeof(counter.name), "%u:0x%" PRIx64, type, config);
	return counter;
}

int catalog_find(const char *name, struct counter *counter, struct schedscope_error *err)
{
	struct suggestion suggestion = { .word = name };
	bool is_raw = *name == 'r';
	char *end, *last;
	HOST_GUARDED;

	for (size_t i = 0; i < ARRAY_SIZE(known); i++) {
		if (strcasecmp(name, known[i].name) == 0 ||
		    (known[i].alias && strcasecmp(name, known[i].alias) == 0))
			return !catalog_at(i, counter);
		suggestion_consider(&suggestion, known[i].name);
	}

	uint64_t first = strtoull(name + is_raw, &end, is_raw ? 16 : 10);
	uint64_t second = strtoull(end + (*end == ':'), &last, 0);

	if (end > name + is_raw &&
	    (is_raw ? !*end : *end == ':' && last > end + 1 && !*last && first <= UINT32_MAX)) {
		*counter =
			is_raw ? catalog_by_id(PERF_TYPE_RAW, first) : catalog_by_id((uint32_t)first, second);
		return 0;
	}
	if (suggestion.best)
		return error_set(err, -ENOENT, "there is no counter '%.60s'; did you mean '%s'?", name,
				 suggestion.best);
	return error_set(
		err, -ENOENT,
		"there is no counter '%.60s'; give a name such as cycles, a raw event such as r01c2, or TYPE:CONFIG",
		name);
}

/* These events happen in the kernel, so counting only user mode would always give 0. */
static bool happens_in_kernel(const struct counter *counter)
{
	return counter->type == PERF_TYPE_TRACEPOINT ||
	       (counter->type == PERF_TYPE_SOFTWARE && (counter->config == PERF_COUNT_SW_CONTEXT_SWITCHES ||
							counter->config == PERF_COUNT_SW_CPU_MIGRATIONS));
}

int counter_open(const struct counter *counter, pid_t tid, int group_fd)
{
	struct perf_event_attr attributes = {
		.size = sizeof(attributes),
		.type = counter->type,
		.config = counter->config,
		.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING,
	};
	HOST_GUARDED;
	long fd = syscall(SYS_perf_event_open, &attributes, tid, -1, group_fd, PERF_FLAG_FD_CLOEXEC);

	if (fd < 0 && (errno == EACCES || errno == EPERM) && !happens_in_kernel(counter)) {
		attributes.exclude_kernel = attributes.exclude_hv = true;
		fd = syscall(SYS_perf_event_open, &attributes, tid, -1, group_fd, PERF_FLAG_FD_CLOEXEC);
	}
	return host_move_fd((int)fd);
}
