#include "render/reports.h"

#include <string.h>

#include "render/diff.h"
#include "render/latency.h"
#include "render/path.h"
#include "render/sections.h"
#include "render/sleeps.h"
#include "render/stacks.h"
#include "render/summary.h"
#include "render/why.h"

static const char why_refusal[] =
	"'report why' ranks its findings by their time; --sort goes with summary, latency and sections";

const struct report_type report_types[] = {
	{
		.name = "summary",
		.summary = "time in each state, CPU use and losses (the default)",
		.sort_keys = summary_sort_keys,
		.sort_key_count = SUMMARY_STAT_COUNT,
		.default_sort_key = SUMMARY_RUNNING,
		.groupings = ANY_GROUPING,
		.analysis = &summary_analysis,
		.render_text = summary_render_text,
		.render_json = summary_render_json,
	},
	{
		.name = "latency",
		.summary = "percentiles and a histogram of waits for a CPU",
		.sort_keys = latency_sort_keys,
		.sort_key_count = LATENCY_STAT_COUNT,
		.default_sort_key = LATENCY_MAX,
		.groupings = ANY_GROUPING,
		.takes_min = true,
		.analysis = &latency_analysis,
		.render_text = latency_render_text,
		.render_json = latency_render_json,
	},
	{
		.name = "why",
		.summary = "what threads waited for, and where that time finally went",
		.sort_refusal = why_refusal,
		.groupings = ANY_GROUPING,
		.takes_section = true,
		.takes_min = true,
		.analysis = &why_analysis,
		.render_text = why_render_text,
		.render_json = why_render_json,
	},
	{
		.name = "why",
		.variant = "sleeps",
		.summary = "the longest sleep of each finding, with its chain of wakers",
		.sort_refusal = why_refusal,
		.groupings = ANY_GROUPING,
		.takes_section = true,
		.takes_min = true,
		.analysis = &sleeps_analysis,
		.render_text = sleeps_render_text,
		.render_json = sleeps_render_json,
	},
	{
		.name = "path",
		.summary = "the critical path of the recorded command, a thread or a section",
		.sort_refusal =
			"'report path' lists the largest first; --sort goes with summary, latency and sections",
		.grouping_refusal = "'report path' groups by name; its JSON has each thread's segments",
		.takes_section = true,
		.analysis = &path_analysis,
		.duration = path_duration,
		.render_text = path_render_text,
		.render_json = path_render_json,
	},
	{
		.name = "diff",
		.summary = "what changed between two traces: report diff BEFORE AFTER",
		.sort_refusal =
			"'report diff' lists the largest first; --sort goes with summary, latency and sections",
		.grouping_refusal =
			"'report diff' matches threads by name; narrow it with --comm or --cgroup",
		.takes_section = true,
		.analysis = &diff_analysis,
		.render_text = diff_render_text,
		.render_json = diff_render_json,
	},
	{
		.name = "stacks",
		.summary = "the top functions and stacks, on and off CPU",
		.sort_refusal =
			"'report stacks' lists the largest first; --sort goes with summary, latency and sections",
		.groupings = ANY_GROUPING,
		.analysis = &stacks_analysis,
		.render_text = stacks_render_text,
		.render_json = stacks_render_json,
	},
	{
		.name = "sections",
		.summary = "what sections and probed calls took, and how much of it was waiting",
		.sort_keys = sections_sort_keys,
		.sort_key_count = SECTION_STAT_COUNT,
		.default_sort_key = SECTION_TOTAL,
		.grouping_refusal = "'report sections' groups by name; narrow it with --tid, --pid or --comm",
		.analysis = &sections_analysis,
		.render_text = sections_render_text,
		.render_json = sections_render_json,
	},
};

const size_t report_type_count = ARRAY_SIZE(report_types);

_Static_assert(ARRAY_SIZE(report_types) <= REPORT_TYPE_LIMIT,
	       "arrays of that size hold an item for each row");

static bool is_same_variant(const char *a, const char *b)
{
	return a && b ? strcmp(a, b) == 0 : a == b;
}

const struct report_type *report_type_find(const char *name, const char *variant)
{
	for (const struct report_type *type = report_types; type < report_types + report_type_count; type++)
		if ((!name || strcmp(name, type->name) == 0) && is_same_variant(variant, type->variant))
			return type;
	return NULL;
}
