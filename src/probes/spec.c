#include "probes/spec.h"

#include <ctype.h>

#include "base/error.h"
#include "base/text.h"

#define FORMS "a probe is FILE:FUNCTION, usdt:FILE:PROVIDER:NAME or kernel:FUNCTION"

static const char *const type_names[TYPE_COUNT] = {
	[TYPE_INT] = "int",	[TYPE_UINT] = "uint", [TYPE_LONG] = "long",
	[TYPE_ULONG] = "ulong", [TYPE_HEX] = "hex",   [TYPE_STR] = "str",
};

static bool is_value(const char *word)
{
	word += strspn(word, " ");
	if (text_starts_with(word, "arg"))
		return isdigit((unsigned char)word[strlen("arg")]);
	return text_starts_with(word, "ret") && strchr(":, ", word[strlen("ret")]);
}

static int parse_type(const char *name, enum value_type *type, struct schedscope_error *err)
{
	for (*type = TYPE_INT; *type < TYPE_COUNT; ++*type)
		if (strcmp(name, type_names[*type]) == 0)
			return 0;
	return error_set(err, -EINVAL, "'%s' is no type; the types are int, uint, long, ulong, hex and str",
			 name);
}

static int parse_value(char *word, struct probe_spec *spec, struct schedscope_error *err)
{
	char *name = text_trim(strsep(&word, ":")), *end = name;
	unsigned long number = text_starts_with(name, "arg") ? strtoul(name + strlen("arg"), &end, 10) : 0;
	size_t slot = 0;

	if (strcmp(name, "ret") == 0)
		slot = PROBE_RESULT;
	else if (*end || number < 1 || number > LAST_ARGUMENT)
		return error_set(err, -EINVAL, "'%s' is no value; the values are arg1 to arg%d, and ret",
				 name, LAST_ARGUMENT);
	while (slot < PROBE_ARGUMENTS && spec->values[slot].type)
		slot++;
	if (number && slot == PROBE_ARGUMENTS)
		return error_set(err, -EINVAL, "a probe can keep at most %d arguments", PROBE_ARGUMENTS);

	struct probe_value *value = &spec->values[slot];

	*value = (struct probe_value){ .type = TYPE_NATURAL, .index = number ? (unsigned)number - 1 : 0 };
	snprintf(value->name, sizeof(value->name), number ? "arg%u" : "ret",
		 value->index % LAST_ARGUMENT + 1);
	return word ? parse_type(text_trim(word), &value->type, err) : 0;
}

/* Cuts the values off the text. The name of a template has commas of its own. */
static int parse_values(char *text, struct probe_spec *spec, struct schedscope_error *err)
{
	char *rest = strchr(text, ',');
	int rc = 0;

	while (rest && !is_value(rest + 1))
		rest = strchr(rest + 1, ',');
	if (rest)
		*rest++ = '\0';
	for (char *word; rc == 0 && (word = strsep(&rest, ","));)
		rc = parse_value(word, spec, err);
	return rc;
}

int probe_spec_find_file(const char *name, char path[PATH_MAX], struct schedscope_error *err)
{
	SCOPED(free) char *here = get_current_dir_name();
	const char *directory = strchr(name, '/') ? NULL : getenv("PATH");

	for (; directory && *directory; directory += strspn(directory, ":")) {
		int length = (int)strcspn(directory, ":");

		snprintf(path, PATH_MAX, "%.*s/%s", length, directory, name);
		if (*path == '/' && access(path, X_OK) == 0)
			return 0;
		directory += length;
	}
	if (!strchr(name, '/') && access(name, F_OK) < 0)
		return error_set(err, -EINVAL, "%s is not in PATH or in this directory; give its whole path",
				 name);
	name += text_starts_with(name, "./") ? strlen("./") : 0;
	if (*name != '/' && !here)
		return error_from_errno(err, errno, "cannot find the working directory");
	snprintf(path, PATH_MAX, "%s%s%s", *name == '/' ? "" : here, *name == '/' ? "" : "/", name);
	return 0;
}

static void keep(char out[PROBE_SPEC_LIMIT], char *word)
{
	snprintf(out, PROBE_SPEC_LIMIT, "%s", word ? text_trim(word) : "");
}

int probe_spec_parse(const char *text, struct probe_spec *spec, struct schedscope_error *err)
{
	char copy[PROBE_SPEC_LIMIT], *rest = copy;

	*spec = (struct probe_spec){ .kind = PROBE_FUNCTION };
	if (strlen(text) >= sizeof(copy))
		return error_set(err, -EINVAL, "a probe is longer than the limit of 1 KiB; use a glob");
	memcpy(copy, text, strlen(text) + 1);
	keep(spec->text, copy);

	char *file = text_trim(strsep(&rest, ":"));

	if (strcmp(file, "kernel") == 0)
		spec->kind = PROBE_KERNEL;
	if (strcmp(file, "usdt") == 0) {
		spec->kind = PROBE_USDT;
		file = strsep(&rest, ":");
		keep(spec->provider, strsep(&rest, ":"));
	}

	int rc = rest ? parse_values(rest, spec, err) : 0;

	if (rc < 0)
		return rc;
	keep(spec->pattern, spec->kind == PROBE_USDT ? strsep(&rest, ",") : rest);
	keep(spec->end_name, spec->kind == PROBE_USDT ? rest : NULL);
	if (!file || !*file || !*spec->pattern || (spec->kind == PROBE_USDT && !*spec->provider))
		return error_set(err, -EINVAL, "'%s' is incomplete: " FORMS, spec->text);
	return spec->kind == PROBE_KERNEL ? 0 : probe_spec_find_file(file, spec->path, err);
}
