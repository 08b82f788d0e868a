#include "cli/settings_file.h"

#include <fcntl.h>
#include <string.h>

#include "base/file.h"
#include "base/lines.h"
#include "base/units.h"
#include "cli/ui.h"

#define SIZE_LIMIT (256 * KIB)

struct settings_file {
	const char *path;
	void *request;
	struct flag_list flags;
	unsigned last_lines[FLAG_LIMIT]; /* Where each flag was last set; 0 if it was not. */
};

static void explain_unknown(const struct flag_list *flags, const char *name)
{
	const char *meant = flag_list_suggest(flags, name);

	if (meant)
		ui_error("there is no setting '%.60s'; did you mean '%s'?", name, meant);
	else
		ui_error(
			"there is no setting '%.60s'; a line is a long option and its value, as in 'window = 30s'",
			name);
}

static bool apply_setting(const struct flag *flag, char *value, void *request)
{
	bool is_on = true;

	if (flag->value && !*value)
		ui_error("%s needs a value, after '='", flag->name);
	else if (!flag->value && *value && !setting_is_boolean(value, &is_on))
		ui_error("%s is true or false, not '%.60s'", flag->name, value);
	else if (is_on && flag->is_command_line_only)
		ui_error("--%s goes on the command line, and only once", flag->name);
	else
		return !is_on || flag_apply(flag, flag->value ? value : NULL, request);
	return false;
}

static bool apply_line(struct settings_file *file, char *line, unsigned number)
{
	struct setting setting = setting_split(line);
	size_t index = flag_list_find(&file->flags, setting.name);
	bool is_sound = false;

	ui_set_place(file->path, number);
	if (index < file->flags.count)
		is_sound = apply_setting(file->flags.items[index], setting.value, file->request);
	else
		explain_unknown(&file->flags, setting.name);
	ui_set_place(NULL, 0);
	if (!is_sound)
		return false;
	if (file->last_lines[index] && flag_is_replaced(file->flags.items[index]))
		ui_warn("%s:%u: %s takes one value, so this replaces that of line %u", file->path, number,
			setting.name, file->last_lines[index]);
	file->last_lines[index] = number;
	return true;
}

static bool apply_text(struct settings_file *file, char *text, size_t size)
{
	struct lines lines;

	if (!lines_begin(&lines, text, size)) {
		ui_error("%s is not plain text; save it as UTF-8", file->path);
		return false;
	}
	for (char *line; (line = lines_next(&lines));)
		if (!apply_line(file, line, lines.number))
			return false;
	return true;
}

bool settings_file_apply(const char *path, const struct command *command, void *request, char **text)
{
	struct settings_file file = { .path = path, .request = request };
	ssize_t size = file_read_at(AT_FDCWD, path, SIZE_LIMIT, text);

	if (size == -EFBIG)
		ui_error("%s is larger than the limit of %s for settings", path, units_size(SIZE_LIMIT).text);
	else if (size < 0)
		ui_error("cannot read the settings in %s: %s", path, strerror((int)-size));
	flag_list_fill(&file.flags, command->flags);
	return size >= 0 && apply_text(&file, *text, (size_t)size);
}
