/*
 * Any bytes as a trace, through the reader and into any row of the tables of reports and of export formats.
 * An input begins with a struct choice. If the rest holds SEPARATOR, an export merges the two sides.
 */
#include <getopt.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>

#include "cli/commands.h"
#include "export/formats.h"
#include "render/reports.h"

#define SEPARATOR "<merge>"

struct choice {
	uint8_t row;
	uint8_t flags;
	uint8_t word; /* For --by or --stacks. */
	uint8_t sort_key;
};

enum {
	WITH_JSON = 1 << 0,
	WITH_ALL = 1 << 1,
	WITH_MIN = 1 << 2,
	WITH_FROM = 1 << 3,
	WITH_TO = 1 << 4,
	WITH_WALL_CLOCK = 1 << 5,
};

struct line {
	char text[256];
	size_t size;
};

#define ADD(line, ...)                                                                                       \
	((line)->size +=                                                                                     \
	 (size_t)snprintf((line)->text + (line)->size, sizeof((line)->text) - (line)->size, __VA_ARGS__))

/* Returns one of the words that the flag takes, or NULL for an index past the last. */
static const char *word_for(const struct command *command, const char *flag, size_t index)
{
	struct flag_list list = { 0 };

	flag_list_fill(&list, command->flags);
	return list.items[flag_list_find(&list, flag)]->choices(index);
}

static void add_report(struct line *line, const struct report_type *type, struct choice choice)
{
	size_t grouping = choice.word % GROUPING_COUNT;

	ADD(line, "report %s", type->name);
	if (type->variant)
		ADD(line, " --%s", type->variant);
	if (type->groupings >> grouping & 1)
		ADD(line, " --by %s", word_for(&report_command, "by", grouping));
	if (choice.sort_key < type->sort_key_count && type->sort_keys[choice.sort_key])
		ADD(line, " --sort %s", type->sort_keys[choice.sort_key]);
	if (type->takes_min && choice.flags & WITH_MIN)
		ADD(line, " --min 1ns");
	ADD(line, "%s%s", choice.flags & WITH_JSON ? " --json" : "", choice.flags & WITH_ALL ? " --all" : "");
}

static void add_export(struct line *line, const struct export_format *format, struct choice choice)
{
	const char *kind = word_for(&export_command, "stacks", choice.word % 8);

	ADD(line, "export -o /dev/null --format %s", format->name);
	if (kind && format->content == CONTENT_PROFILE)
		ADD(line, " --stacks %s", kind);
}

static int add_file(struct line *line, const uint8_t *data, size_t size)
{
	int fd = memfd_create("trace", 0);

	if (write(fd, data, size) != (ssize_t)size)
		abort();
	ADD(line, " /proc/self/fd/%d", fd);
	return fd;
}

static void run(command_main *command, char *text)
{
	char *argv[32];
	int argc = 0;

	while ((argv[argc] = strsep(&text, " ")))
		argc++;
	optind = 0;
	/* A usage error means that the line reached nothing. */
	if (command(argc, argv) > EXIT_FAILURE)
		abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct line line = { 0 };
	struct choice choice;

	if (size < sizeof(choice))
		return 0;
	memcpy(&choice, data, sizeof(choice));

	const uint8_t *first = data + sizeof(choice), *end = data + size;
	const uint8_t *separator = memmem(first, (size_t)(end - first), SEPARATOR, strlen(SEPARATOR));
	size_t row = choice.row % (report_type_count + EXPORT_FORMAT_COUNT);
	bool is_report = row < report_type_count;

	if (is_report)
		add_report(&line, &report_types[row], choice);
	else
		add_export(&line, export_formats[row - report_type_count], choice);
	if (choice.flags & WITH_FROM)
		ADD(&line, " --from 1ms");
	if (choice.flags & WITH_TO)
		ADD(&line, " --to %s", choice.flags & WITH_WALL_CLOCK ? "10:00" : "100ms");

	int one = add_file(&line, first, (size_t)((separator ? separator : end) - first));
	int other = -1;

	if (is_report ? report_types[row].analysis->compares : separator != NULL) {
		const uint8_t *second = separator ? separator + strlen(SEPARATOR) : first;

		other = add_file(&line, second, (size_t)(end - second));
	}
	run(is_report ? report_main : export_main, line.text);
	close(one);
	if (other >= 0)
		close(other);
	return 0;
}
