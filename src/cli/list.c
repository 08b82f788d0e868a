/* schedscope list */
#include <string.h>

#include "base/text.h"
#include "cli/command_line.h"
#include "cli/commands.h"
#include "cli/flag_values.h"
#include "cli/list_probes.h"
#include "cli/ui.h"
#include "ftrace/choice.h"
#include "ftrace/format.h"
#include "render/page.h"

enum {
	PATTERNS_SIZE = 4096
};

struct list_request {
	char patterns[PATTERNS_SIZE];
	const char *probed_file;
};

#define FLAG_REQUEST struct list_request

static const struct flag flags[] = {
	HELP_TEXT(
		"Usage: schedscope list [PATTERN...]\n"
		"       schedscope list --probes FILE [GLOB]\n"
		"\n"
		"Shows the running kernel's tracepoints, one a line, with their fields. With patterns, as 'record -e'\n"
		"takes them, shows those events with the type of each field. Needs root.\n"
		"\n"
		"Options:\n",
		22),
	{ "probes", 0, "FILE",
	  "show the functions and USDT sites of a program or library instead, as\n"
	  "'record --probe' takes them; this needs no root",
	  AS_TEXT(probed_file) },
	HELP_FLAG,
	HELP_TEXT("\n"
		  "Examples:\n"
		  "  sudo schedscope list | grep sector\n"
		  "  sudo schedscope list 'block/block_rq_*'\n"
		  "  sudo schedscope list net\n"
		  "  schedscope list --probes /usr/bin/redis-server '*Command'\n",
		  0),
	{ 0 },
};

static bool add_pattern(const struct flag *flag, char *word, void *request)
{
	char *patterns = ((struct list_request *)request)->patterns;
	size_t used = strlen(patterns), room = PATTERNS_SIZE - used;

	if ((size_t)snprintf(patterns + used, room, "%s,", word) < room)
		return true;
	ui_error("the patterns are longer than the limit of 4 KiB; use a glob");
	return false;
}

static void print_briefly(const struct tracefs_event *event, const struct format *format)
{
	char fields[2048] = "";

	for (size_t i = 0; i < format->field_count; i++)
		text_append(fields, sizeof(fields), " %s", format->fields[i].name);
	page_print_whole(stdout, "%s%s%s", event->path, *fields ? " " : "", fields);
}

static void print_value_names(const struct value_names *names)
{
	char line[TEXT_LINE_SIZE] = "";

	for (const struct value_name *item = names->items; item < names->items + names->count; item++)
		text_append(line, sizeof(line), names->separator ? " %s=%#llx" : " %s=%lld", item->name,
			    (unsigned long long)item->value << names->shift);
	page_print(stdout, "     %s", line);
}

static void print_in_full(const struct tracefs_event *event, const struct format *format)
{
	page_print_whole(stdout, "%s%s", event->path,
			 choice_is_built_in(event->path) ? " (always recorded)" : "");
	for (const struct format_field *field = format->fields; field < format->fields + format->field_count;
	     field++) {
		page_print_whole(stdout, "  %-20s %s%s", field->name, field->c_type,
				 field_is_symbol(field) ? ", a kernel function" : "");
		if (field->names && field->names->count)
			print_value_names(field->names);
	}
}

static void print_event(const struct tracefs *tracefs, const struct tracefs_event *event, bool in_full)
{
	struct string_pool strings = { 0 };
	SCOPED(format_free) struct format *format = NULL;
	struct schedscope_error err;

	if (format_load(&(struct format_parser){ .strings = &strings }, tracefs, event, &format, &err) < 0)
		ui_warn("%s", err.message);
	else
		(in_full ? print_in_full : print_briefly)(event, format);
	string_pool_release(&strings);
}

static void print_presets(void)
{
	char names[256] = "";

	for (const struct preset *preset = presets; preset->name; preset++)
		text_append(names, sizeof(names), "%s%s", *names ? ", " : "", preset->name);
	fflush(stdout);
	ui_say("Presets: %s. 'schedscope list PRESET' shows what one holds.", names);
}

static int list(struct tracefs *tracefs, const char *patterns, struct warnings *warnings)
{
	struct schedscope_error err;
	const char *filter;

	if (tracefs_open(tracefs, &err) < 0)
		return ui_fail(&err);

	SCOPED(free) enum selection *chosen = calloc(2 * tracefs->count, sizeof(*chosen));

	if (!chosen) {
		ui_error("out of memory");
		return EXIT_FAILURE;
	}

	enum selection *excluded = chosen + tracefs->count;

	if (choice_select(tracefs, *patterns ? patterns : "all", chosen, &filter, warnings, &err) < 0 ||
	    choice_exclude(tracefs, patterns, excluded, warnings, &err) < 0)
		return ui_usage_error("%s", err.message);
	for (size_t i = 0; i < tracefs->count; i++)
		if (chosen[i] && !excluded[i])
			print_event(tracefs, &tracefs->events[i], *patterns);
	for (size_t i = 0; warnings_at(warnings, i); i++)
		ui_warn("%s", warnings_at(warnings, i));
	if (!*patterns)
		print_presets();
	return EXIT_SUCCESS;
}

int list_main(int argc, char **argv)
{
	struct tracefs tracefs = { .fd = -1 };
	struct warnings warnings = { 0 };
	struct list_request request = { .patterns = "" };
	int status = command_line_parse(&list_command, argc, argv, &request, NULL);

	if (status == COMMAND_PROCEED)
		status = request.probed_file ? list_probes(request.probed_file, request.patterns)
					     : list(&tracefs, request.patterns, &warnings);
	tracefs_close(&tracefs);
	warnings_release(&warnings);
	return status;
}

const struct command list_command = {
	.name = "list",
	.summary = "show the tracepoints that can be recorded, or what a file has to probe",
	.flags = flags,
	.take_operand = add_pattern,
};
