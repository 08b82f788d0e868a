/* The system calls of the architecture that we were built for, as far as its headers knew them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Returns NULL if the number is unknown. */
const char *syscall_name(uint64_t number);

/* Takes "read" or "sys_read". Returns -1 if the name is unknown. */
int syscall_number(const char *name);

/* Whether the numbers hold for a machine, as uname names it. */
bool syscalls_match(const char *architecture);
