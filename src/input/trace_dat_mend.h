/* libtracecmd refuses a trace.dat that is cut short. This makes a copy of one that it will open. */
#pragma once

#include <schedscope/common.h>

#define TRACE_DAT_MAGIC "\x17\x08\x44tracing"

/* Returns the copy's descriptor, or -ENODATA without a message if the file does not lend itself to that. */
int trace_dat_mend(int fd, struct schedscope_error *err);
