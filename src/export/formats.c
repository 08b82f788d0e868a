#include "export/formats.h"

#include <string.h>

const struct export_format *const export_formats[EXPORT_FORMAT_COUNT] = {
#define FORMAT(variable) &variable,
#include "export/format_rows.inc"
#undef FORMAT
};

static bool has_extension(const char *name, const char *extension)
{
	size_t length = strlen(name), extension_length = strlen(extension);

	return length >= extension_length && strcasecmp(name + length - extension_length, extension) == 0;
}

const struct export_format *export_format_of_path(const char *path)
{
	const char *name = basename(path);

	if (!strchr(name, '.'))
		return export_formats[0];
	for (size_t i = 0; i < EXPORT_FORMAT_COUNT; i++)
		for (const char *const *extension = export_formats[i]->extensions; *extension; extension++)
			if (has_extension(name, *extension))
				return export_formats[i];
	return NULL;
}

struct words export_formats_holding(enum export_content content)
{
	const char *names[EXPORT_FORMAT_COUNT];

	for (size_t i = 0; i < EXPORT_FORMAT_COUNT; i++)
		names[i] = export_formats[i]->content == content ? export_formats[i]->name : NULL;
	return words_list(names, EXPORT_FORMAT_COUNT, "and");
}
