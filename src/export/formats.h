/* Every export format. A new one is its file and a row in format_rows.inc. */
#pragma once

#include "profile/format.h"
#include "render/words.h"

#define FORMAT(variable) extern const struct export_format variable;
#include "export/format_rows.inc"
#undef FORMAT

enum {
#define FORMAT(variable) variable##_index,
#include "export/format_rows.inc"
#undef FORMAT
	EXPORT_FORMAT_COUNT
};

extern const struct export_format *const export_formats[EXPORT_FORMAT_COUNT];

/* Returns the format that a file's extension names, or NULL. A name with no extension gets the default. */
const struct export_format *export_format_of_path(const char *path);

/* Lists the formats with that content, such as "pprof, folded and svg". */
struct words export_formats_holding(enum export_content content);
