/* Sets of CPUs in the kernel's list syntax: "0-3,8". */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The longest list that a mask of `words` words can need, with its terminator. */
#define CPU_LIST_SIZE(words) ((size_t)(words)*64 * 6 + 1)

/* Lists the set bits below `cpus`. `out` holds CPU_LIST_SIZE bytes. Returns the length. */
size_t cpu_list_format(const uint64_t *mask, uint32_t cpus, char *out);

bool cpu_list_contains(const char *list, uint32_t cpu);
