/* Loads a library that only one feature needs, so that every other start is spared its cost. */
#pragma once

#include <stddef.h>

#include "base/error.h"

struct dynamic_function {
	const char *name;
	size_t offset;
};

/* A member of the struct that holds a library's functions. It has the function's own name and type. */
#define DYNAMIC_MEMBER(function) __typeof__(function) *(function);
#define DYNAMIC_FUNCTION(type, function) { #function, offsetof(type, function) },

struct dynamic_library {
	const char *soname;
	const char *package; /* Debian's name for it. */
	const char *purpose; /* It completes "... needs libfoo.so.1". */
	const struct dynamic_function *functions;
	size_t function_count;
};

/* Fills in the struct of functions. The library stays loaded. The static build can load none. */
int dynamic_library_load(const struct dynamic_library *library, void *functions,
			 struct schedscope_error *err);
