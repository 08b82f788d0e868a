#include "cli/settings_file.h"

#include <fcntl.h>

#include "base/file.h"
#include "base/lines.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/ui.h"

#define SIZE_LIMIT (256 * KIB)

static const struct option *find_option(const struct option *options, const char *name)
{
	struct suggestion suggestion = { .word = name };

	for (; options->name; options++) {
		if (strcmp(options->name, name) == 0)
			return options;
		suggestion_consider(&suggestion, options->name);
	}
	if (suggestion.best)
		ui_error("there is no setting '%.60s'; did you mean '%s'?", name, suggestion.best);
	else
		ui_error(
			"there is no setting '%.60s'; a line is a long option and its value, as in 'window = 30s'",
			name);
	return NULL;
}

/* Files that are in use have to keep working, so a second value is not refused as it is on the command line.
 */
static void warn_if_replaced(const char *path, unsigned line, const struct option *option,
			     unsigned *last_line)
{
	if (*last_line && option->has_arg && !flags_is_repeatable(option->name))
		ui_warn("%s:%u: %s takes one value, so this replaces that of line %u", path, line,
			option->name, *last_line);
	*last_line = line;
}

static bool apply_setting(struct setting setting, const struct option *option, const struct option *options,
			  flag_handler *apply, void *context)
{
	bool is_on = true;

	if (option->has_arg && !*setting.value) {
		ui_error("%s needs a value, after '='", option->name);
		return false;
	}
	if (!option->has_arg && *setting.value && !setting_is_boolean(setting.value, &is_on)) {
		ui_error("%s is true or false, not '%.60s'", option->name, setting.value);
		return false;
	}
	optarg = setting.value;
	return !is_on ||
	       apply(context, &(struct flags){ .options = options, .name = option->name }, option->val);
}

static bool apply_text(const char *path, char *text, size_t size, const struct option *options,
		       flag_handler *apply, void *context)
{
	unsigned last_lines[FLAGS_MOST_OPTIONS] = { 0 };
	struct lines lines;
	bool is_sound = true;

	if (!lines_begin(&lines, text, size)) {
		ui_error("%s is not plain text; save it as UTF-8", path);
		return false;
	}
	for (char *line; is_sound && (line = lines_next(&lines));) {
		ui_set_place(path, lines.number);

		struct setting setting = setting_split(line);
		const struct option *option = find_option(options, setting.name);

		is_sound = option && apply_setting(setting, option, options, apply, context);
		ui_set_place(NULL, 0);
		if (is_sound && option - options < FLAGS_MOST_OPTIONS)
			warn_if_replaced(path, lines.number, option, &last_lines[option - options]);
	}
	return is_sound;
}

bool settings_file_apply(const char *path, const struct option *options, flag_handler *apply, void *context,
			 char **text)
{
	ssize_t size = file_read_at(AT_FDCWD, path, SIZE_LIMIT, text);

	if (size == -EFBIG)
		ui_error("%s is larger than the limit of %s for settings", path, units_size(SIZE_LIMIT).text);
	else if (size < 0)
		ui_error("cannot read the settings in %s: %s", path, strerror((int)-size));
	return size >= 0 && apply_text(path, *text, (size_t)size, options, apply, context);
}
