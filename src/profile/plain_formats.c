#include "profile/plain_formats.h"

const struct export_format *const plain_formats[PLAIN_FORMAT_COUNT] = {
	&export_chrome, &export_csv, &export_folded, &export_svg, &export_gprof,
};
