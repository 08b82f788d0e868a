/* schedscope report: its flags. */
#include "base/string_list.h"
#include "base/text.h"
#include "cli/command_line.h"
#include "cli/commands.h"
#include "cli/input_flags.h"
#include "cli/output.h"
#include "cli/page_output.h"
#include "export/formats.h"
#include "export/report_run.h"
#include "render/html_diff.h"
#include "render/words.h"

/* The command line, as far as it has been read. */
struct report_flags {
	struct report_request request;
	const char *name; /* These three are NULL until they are given. */
	const char *variant;
	const char *sort;
	const char *page;
	struct input_choices choices;
};

static struct words list_reports_with_min(void)
{
	char commands[REPORT_TYPE_LIMIT][32];
	const char *names[REPORT_TYPE_LIMIT];

	for (size_t i = 0; i < report_type_count; i++) {
		snprintf(commands[i], sizeof(commands[i]), "'report %s'", report_types[i].name);
		names[i] = report_types[i].takes_min && !report_types[i].variant ? commands[i] : NULL;
	}
	return words_list(names, report_type_count, "and");
}

/* An operand is the name of a report, or else an input. */
static bool take_operand(const struct flag *flag, char *word, void *target)
{
	struct report_flags *given = target;
	struct suggestion suggestion = { .word = word };

	if (!given->name && report_type_find(word, NULL)) {
		given->name = word;
		return true;
	}
	for (size_t i = 0; !given->name && i < report_type_count; i++)
		suggestion_consider(&suggestion, report_types[i].name);
	if (suggestion.best && access(word, F_OK) != 0) {
		ui_error("there is no report or file '%s'; did you mean '%s'?", word, suggestion.best);
		return false;
	}
	return flag_add_text(flag, word, &given->choices.paths);
}

static bool take_grouping(const struct flag *flag, char *word, void *target)
{
	struct report_options *asked = target;
	size_t choice = 0;

	asked->has_grouping = flag_choice(flag, word, &choice);
	asked->grouping = (enum grouping)choice;
	return asked->has_grouping;
}

static bool take_min(const struct flag *flag, char *value, void *target)
{
	struct report_options *asked = target;

	asked->has_min = true;
	return flag_duration(flag, value, 0, UINT64_MAX, &asked->min);
}

static bool choose_json(const struct flag *flag, char *value, void *target)
{
	*(enum report_form *)target = REPORT_JSON;
	return true;
}

static bool choose_variant(const struct flag *flag, char *value, void *target)
{
	*(const char **)target = flag->name;
	return true;
}

static const char *report_name_at(size_t index)
{
	for (size_t i = 0; i < report_type_count; i++)
		if (!report_types[i].variant && index-- == 0)
			return report_types[i].name;
	return NULL;
}

static void print_preface(void)
{
	fputs("Usage: schedscope report [", stdout);
	for (size_t i = 0; report_name_at(i); i++)
		printf("%s%s", i ? "|" : "", report_name_at(i));
	fputs("] [INPUT...] [OPTIONS]\n"
	      "\n"
	      "Reads a trace (trace.pftrace; - for stdin), a perf.data, a trace.dat or ftrace's text, also if it\n"
	      "is compressed or in an archive. Needs no root.\n"
	      "Several files, or the daemon's directory, are read as one recording.\n"
	      "\n"
	      "Reports:\n",
	      stdout);
	for (const struct report_type *type = report_types; type < report_types + report_type_count; type++) {
		char label[32];

		snprintf(label, sizeof(label), "%s%s%s", type->name, type->variant ? " --" : "",
			 type->variant ? type->variant : "");
		printf("  %-14s %s\n", label, type->summary);
	}
}

#define FLAG_REQUEST struct report_flags
#define TO_REQUEST(parser) TO_MEMBER(parser, struct report_request, request)
#define TO_OPTIONS(parser) TO_MEMBER(parser, struct report_options, request.options)

static const struct flag flags[] = {
	HELP_TEXT("\nOptions:\n", 25),
	{ "tid", 0, "TID", AS_THE_NEXT, AS_IDS(choices.tids) },
	{ "pid", 'p', "PID", AS_THE_NEXT, AS_IDS(choices.pids) },
	{ "comm", 0, "GLOB", "report on these threads only; repeatable", AS_TEXTS(choices.comms),
	  .column = 46 },
	{ "cgroup", 0, "PATH",
	  "and on those in this cgroup or below it, or in the unit, container\nor NAMESPACE/POD of this name; repeatable",
	  AS_TEXTS(choices.cgroups) },
	{ "section", 0, "NAME", "why, path, diff: only the time inside these sections; a glob",
	  AS_TEXT(request.options.section) },
	{ "from", 0, "T", AS_THE_NEXT, AS_MOMENT(request.from) },
	{ "to", 0, "T", "report on this part only: " MOMENT_HELP, AS_MOMENT(request.to) },
	{ "at", 0, "T", "report on the ten seconds around this time; why: say what was\nunusual in them",
	  AS_MOMENT(request.at) },
	{ "by", 0, "GROUP", "summary, latency, why, stacks: thread, process, comm or cgroup",
	  TO_OPTIONS(take_grouping), .choices = grouping_name },
	{ "sort", 0, "KEY",
	  "summary: running, runnable, sleeping, blocked, wakeups, preemptions, max\n"
	  "latency: max, total, waits, p50, p99, p999\n"
	  "sections: total, self, count, p50, p99, max",
	  AS_TEXT(sort) },
	{ "min", 0, "DURATION", "latency, why: the shortest wait or sleep that counts as long (1ms)",
	  TO_OPTIONS(take_min) },
	{ "top", 0, "N", "show this many rows", AS_NUMBER(request.options.top, 1, INT32_MAX) },
	{ "all", 0, NULL, "show every row, and what is idle", AS_TRUE(request.options.all) },
	{ "machine", 0, "N", "of a merged trace, from 0", TO_REQUEST(input_flags_read_machine) },
	{ "json", 0, NULL, "print JSON, with every thread",
	  TO_MEMBER(choose_json, enum report_form, request.form) },
	{ "output", 'o', "PAGE", "diff: write an HTML page, with a differential flame graph", AS_TEXT(page) },
	{ "sleeps", TO_MEMBER(choose_variant, const char *, variant) },
	/* Users of perf type this one by habit. */
	{ "input", 'i', "FILE", AS_TEXTS(choices.paths) },
	HELP_FLAG,
	HELP_TEXT("\n"
		  "Examples:\n"
		  "  schedscope report latency --by comm\n"
		  "  schedscope report why trace.pftrace --comm redis-server\n"
		  "  schedscope report why --sleeps --tid 614 --from 1.5s --to 2s\n"
		  "  schedscope report why /var/lib/schedscope --at 11:00:02\n",
		  0),
	{ 0 },
};

/* Finds the report's row, and checks the flags against what that takes. Returns an exit status. */
static int choose_report(struct report_flags *given)
{
	const struct report_type *type = report_type_find(given->name, given->variant);
	struct report_options *asked = &given->request.options;

	if (!type)
		return ui_usage_error("--%s goes with 'report %s'", given->variant,
				      report_type_find(NULL, given->variant)->name);
	if (type->analysis->compares && given->choices.paths.count != 2)
		return ui_usage_error(
			"'report %s' compares two traces or directories: schedscope report %s BEFORE AFTER",
			type->name, type->name);
	if (given->page && (!type->analysis->compares || given->request.form == REPORT_JSON))
		return ui_usage_error(
			"-o goes with 'report diff', and not with --json; for a page of one trace, "
			"use 'schedscope export -o report.html'");
	if (given->page && !output_names_stream(given->page) &&
	    export_format_of_path(given->page) != &export_html)
		return ui_usage_error("-o writes an HTML page; give it a name that ends in .html");
	if (given->sort && !type->sort_keys)
		return ui_usage_error("%s", type->sort_refusal);
	if (asked->has_min && !type->takes_min)
		return ui_usage_error("--min goes with %s", list_reports_with_min().text);
	if (asked->section && !type->takes_section)
		return ui_usage_error("--section goes with 'report why', 'report path' and 'report diff'");
	if (asked->has_grouping && !(type->groupings & 1U << asked->grouping))
		return ui_usage_error("%s", type->grouping_refusal);
	if (given->sort &&
	    !flag_word_among("sort", given->sort, type->sort_keys, type->sort_key_count, &asked->sort_key))
		return EXIT_USAGE;
	asked->has_sort_key = given->sort != NULL;
	given->request.type = given->page ? &html_diff_type : type;
	return input_flags_check_times(given->request.from, given->request.to, given->request.at);
}

static int run(struct report_flags *given)
{
	struct report_request request = given->request;
	struct progress progress = { 0 };
	struct schedscope_error err;

	input_flags_fill_request(&given->choices, &request);
	if (strcmp(request.paths[0], "-") == 0 && isatty(STDIN_FILENO))
		return ui_usage_error("standard input is a terminal; pipe a trace in, or name a file");
	if (request.type->analysis->compares)
		request.before = *request.paths++;
	request.feedback = input_flags_feedback(&progress);
	input_flags_allow_many_files();
	if (given->page)
		return page_output_write(&request, given->page);
	return report_run(&request, stdout, &err) < 0 ? ui_fail(&err) : EXIT_SUCCESS;
}

int report_main(int argc, char **argv)
{
	struct report_flags given = { 0 };
	int status = command_line_parse(&report_command, argc, argv, &given, NULL);

	if (status == COMMAND_PROCEED && (status = choose_report(&given)) == EXIT_SUCCESS)
		status = run(&given);
	input_flags_release(&given.choices);
	return status;
}

const struct command report_command = {
	.name = "report",
	.summary = "say who was delayed, by whom and why",
	.flags = flags,
	.take_operand = take_operand,
	.first_operands = report_name_at,
	.print_preface = print_preface,
};
