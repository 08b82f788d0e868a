#include "cli/flag_values.h"

#include <string.h>

#include "base/array.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/ui.h"

#define BLANKS " \t\r\n"

enum {
	CHOICE_LIMIT = 32
};

bool flag_accept(const struct flag *flag, int rc, const struct schedscope_error *err)
{
	if (rc < 0)
		ui_error("--%s: %s", flag->name, err->message);
	return rc == 0;
}

bool flag_was_kept(bool was_kept)
{
	if (!was_kept)
		ui_error("out of memory");
	return was_kept;
}

static bool is_within(const struct flag *flag, uint64_t value, uint64_t least, uint64_t most,
		      struct short_text (*show)(uint64_t value))
{
	if (value >= least && value <= most)
		return true;
	ui_error("--%s must be at %s %s", flag->name, value < least ? "least" : "most",
		 show(value < least ? least : most).text);
	return false;
}

bool flag_duration(const struct flag *flag, const char *value, uint64_t least, uint64_t most, uint64_t *ns)
{
	struct schedscope_error err;

	return flag_accept(flag, units_parse_duration(value, ns, &err), &err) &&
	       is_within(flag, *ns, least, most, units_duration);
}

bool flag_size(const struct flag *flag, const char *value, uint64_t least, uint64_t most, uint64_t *bytes)
{
	struct schedscope_error err;

	return flag_accept(flag, units_parse_size(value, bytes, &err), &err) &&
	       is_within(flag, *bytes, least, most, units_size);
}

bool flag_number(const struct flag *flag, const char *value, int32_t least, int32_t *number)
{
	char *end;
	long long parsed = strtoll(value, &end, 10);

	if (end == value || end[strspn(end, BLANKS)] || parsed < least || parsed > INT32_MAX) {
		ui_error("--%s: '%s' is not a whole number from %d to %d", flag->name, value, least,
			 INT32_MAX);
		return false;
	}
	*number = (int32_t)parsed;
	return true;
}

bool flag_word_among(const char *flag, const char *word, const char *const *names, size_t count,
		     size_t *choice)
{
	char list[256] = "";

	for (size_t i = 0; i < count; i++) {
		if (names[i] && strcmp(word, names[i]) == 0) {
			*choice = i;
			return true;
		}
		if (names[i])
			text_append(list, sizeof(list), "%s%s", *list ? ", " : "", names[i]);
	}
	ui_error("--%s: '%s' is not one of %s", flag, word, list);
	return false;
}

bool flag_choice(const struct flag *flag, const char *word, size_t *choice)
{
	const char *names[CHOICE_LIMIT];
	size_t count = 0;

	while (count < CHOICE_LIMIT && (names[count] = flag->choices(count)))
		count++;
	return flag_word_among(flag->name, word, names, count, choice);
}

bool flag_set_true(const struct flag *flag, char *value, void *target)
{
	*(bool *)target = true;
	return true;
}

bool flag_set_bits(const struct flag *flag, char *value, void *target)
{
	*(uint64_t *)target |= flag->bits;
	return true;
}

bool flag_keep_text(const struct flag *flag, char *value, void *target)
{
	*(const char **)target = value;
	return true;
}

bool flag_add_text(const struct flag *flag, char *value, void *target)
{
	return flag_was_kept(string_list_add(target, "%s", value));
}

bool flag_read_number(const struct flag *flag, char *value, void *target)
{
	int32_t *number = target;

	if (!flag_number(flag, value, (int32_t)flag->least, number))
		return false;
	if ((uint64_t)*number <= flag->most)
		return true;
	ui_error("--%s must be at most %d", flag->name, (int32_t)flag->most);
	return false;
}

bool flag_read_duration(const struct flag *flag, char *value, void *target)
{
	return flag_duration(flag, value, flag->least, flag->most, target);
}

bool flag_read_size(const struct flag *flag, char *value, void *target)
{
	return flag_size(flag, value, flag->least, flag->most, target);
}

bool flag_add_ids(const struct flag *flag, char *value, void *target)
{
	struct id_list *ids = target;
	size_t before = ids->count;

	for (char *word; (word = strsep(&value, "," BLANKS));)
		if (*word && (!flag_was_kept(ARRAY_RESERVE(ids->items, ids->capacity, ids->count + 2)) ||
			      !flag_number(flag, word, 1, &ids->items[ids->count++])))
			return false;
	if (ids->count == before)
		ui_error("--%s has no id; if a command such as pgrep gave the list, it found nothing",
			 flag->name);
	return ids->count > before;
}
