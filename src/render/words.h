/* Words as messages quote and list them. They are returned by value, to be arguments of printf(). */
#pragma once

#include <stddef.h>

struct words {
	char text[512];
};

/* Returns the text as one would type it to a shell. */
struct words words_for_shell(const char *text);

/* Returns "a, b or c" for the conjunction "or". It passes over names that are NULL. */
struct words words_list(const char *const *names, size_t count, const char *conjunction);
