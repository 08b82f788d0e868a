#pragma once

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h> /* MIN, MAX */
#include <unistd.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define ALWAYS_INLINE inline __attribute__((always_inline))
#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

/* SCOPED(thing_free) releases a variable when it goes out of scope; DEFINE_SCOPED allows that. */
#define SCOPED(release) __attribute__((cleanup(release##_scoped)))
#define DEFINE_SCOPED(type, release)                                                                         \
	static inline void release##_scoped(type **variable)                                                 \
	{                                                                                                    \
		if (*variable)                                                                               \
			release(*variable);                                                                  \
	}

/* Takes a pointer out of a scoped variable, leaving NULL behind. */
#define MOVE(pointer)                                                                                        \
	({                                                                                                   \
		__typeof__(pointer) moved = (pointer);                                                       \
		(pointer) = NULL;                                                                            \
		moved;                                                                                       \
	})

DEFINE_SCOPED(FILE, fclose)

static inline void free_scoped(void *variable)
{
	free(*(void **)variable);
}

static inline void close_scoped(const int *fd)
{
	if (*fd >= 0)
		close(*fd);
}
