#include "base/warnings.h"

#include <stdarg.h>

void warnings_add(struct warnings *warnings, const char *format, ...)
{
	char line[1024];
	va_list args;

	va_start(args, format);
	vsnprintf(line, sizeof(line), format, args);
	va_end(args);
	string_pool_intern(&warnings->lines, line, sizeof(line));
}
