/* Each function fills in err, which may be NULL, and returns the negative code. */
#pragma once

#include <errno.h>

#include <schedscope/common.h>

#include "base/macros.h"

PRINTF_LIKE(4) void error_fill(struct schedscope_error *err, int code, int errnum, const char *format, ...);

/* Inline, so that compilers and analysers see that the result is negative. */
static inline int error_code(int errnum)
{
	return errnum > 0 ? -errnum : -EIO;
}

#define error_set(err, code, ...) (error_fill(err, code, 0, __VA_ARGS__), (code))

/* Appends the text of errnum to the message. */
#define error_from_errno(err, errnum, ...)                                                                   \
	({                                                                                                   \
		int error_result_ = error_code(errnum);                                                      \
		error_fill(err, error_result_, -error_result_, __VA_ARGS__);                                 \
		error_result_;                                                                               \
	})

#define error_no_memory(err) error_set(err, -ENOMEM, "out of memory")

/* A failed write to `what`, with the usual remedy. */
int error_from_write(struct schedscope_error *err, int errnum, const char *what);
