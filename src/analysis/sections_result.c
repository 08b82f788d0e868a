#include "analysis/sections_result.h"

#include "base/error.h"

enum {
	USUAL_ROWS = 20
};

const char *const sections_sort_keys[SECTION_STAT_COUNT] = {
	[SECTION_TOTAL] = "total", [SECTION_SELF] = "self", [SECTION_CALLS] = "count",
	[SECTION_P50] = "p50",	   [SECTION_P99] = "p99",   [SECTION_MAX] = "max",
};

uint64_t section_stat(const struct section_sums *sums, size_t stat)
{
	switch (stat) {
	case SECTION_TOTAL:
		return sums->total_ns;
	case SECTION_SELF:
		return sums->self_ns;
	case SECTION_CALLS:
		return section_count(sums);
	case SECTION_P50:
		return histogram_percentile(&sums->durations, 500);
	case SECTION_P99:
		return histogram_percentile(&sums->durations, 990);
	default:
		return sums->durations.max;
	}
}

uint64_t section_unknown_ns(const struct section_sums *sums)
{
	uint64_t ns = sums->total_ns;

	for (size_t state = 0; state < SECTION_STATE_COUNT; state++)
		ns -= sums->state_ns[state];
	return ns;
}

static int begin(void *context, struct report *report, struct schedscope_error *err)
{
	struct sections_result *result = context;

	sections_begin(&result->sections, &report->scope);
	return 0;
}

static int finish(void *context, struct report *report, struct schedscope_error *err)
{
	struct sections_result *result = context;

	sections_sort(&result->sections, section_stat, report->options.sort_key);
	result->shown = MIN(result->sections.count, report_row_limit(report, USUAL_ROWS));
	report->losses = result->sections.losses;
	if (result->sections.count || report->options.for_programs)
		return 0;
	if (!report->has_sections)
		return sections_missing(report->path, err);
	return error_set(err, -ENODATA,
			 "no section of %s matches; leave out --tid, --pid, --comm, --from and --to",
			 report->path);
}

static void release(void *context)
{
	struct sections_result *result = context;

	sections_release(&result->sections);
}

const struct analysis sections_analysis = {
	.result_size = sizeof(struct sections_result),
	.begin = begin,
	.finish = finish,
	.release = release,
};
