/* A sleep's facts in words. */
#pragma once

#include <stdbool.h>

#include "base/string_pool.h"
#include "event/sleep_facts.h"

/* Returns a word such as "socket" or "page-fault". */
const char *sleep_kind_name(enum sleep_kind kind);

struct sleep_text {
	char text[512];
};

/*
 * Returns a text such as "socket 127.0.0.1:80 (connected) in epoll_wait". The object is not escaped, and a
 * long one loses its beginning. Without `names_syscalls`, the system call is a number: see syscalls_match().
 */
struct sleep_text sleep_facts_text(const struct sleep_facts *facts, const struct string_pool *strings,
				   bool names_syscalls);
