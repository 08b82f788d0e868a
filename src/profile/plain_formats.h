/* The formats that need only libc, and that an instrumented program can therefore write itself. */
#pragma once

#include "profile/format.h"

enum {
	PLAIN_FORMAT_COUNT = 5
};

extern const struct export_format export_chrome, export_csv, export_folded, export_svg, export_gprof;

/* They are in the order of the bits of enum schedscope_format, after Perfetto's. */
extern const struct export_format *const plain_formats[PLAIN_FORMAT_COUNT];
