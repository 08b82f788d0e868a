/* Prepares our own process for recording, and tells whoever started it. */
#pragma once

#include <sys/resource.h>

/* These two return what the process started with, for a child to get back. */
int process_raise_priority(void);
struct rlimit process_raise_file_limit(void);

/* Writes a newline to the descriptor of --ready-fd and closes it, unless it is negative. */
void process_announce_ready(int fd);
