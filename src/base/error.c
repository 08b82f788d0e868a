#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void error_fill(struct schedscope_error *err, int code, int errnum, const char *format, ...)
{
	char reason[128];
	va_list args;

	if (!err)
		return;
	err->code = code;
	va_start(args, format);
	vsnprintf(err->message, sizeof(err->message), format, args);
	va_end(args);
	if (errnum) {
		size_t used = strlen(err->message);

		snprintf(err->message + used, sizeof(err->message) - used, ": %s",
			 strerror_r(errnum, reason, sizeof(reason)));
	}
}

int error_from_write(struct schedscope_error *err, int errnum, const char *what)
{
	const char *reason;

	switch (errnum) {
	case ENOSPC:
	case EDQUOT:
		reason = "the disk is full; free some space or write to another file system";
		break;
	case EPIPE:
		reason = "the program reading the pipe has closed it; keep it reading, or write to a file";
		break;
	case EFBIG:
		reason = "it reached the limit on file sizes; raise that with 'ulimit -f'";
		break;
	default:
		return error_from_errno(err, errnum, "cannot write %s", what);
	}
	return error_set(err, -errnum, "cannot write %s: %s", what, reason);
}
