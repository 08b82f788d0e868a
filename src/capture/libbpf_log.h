/* libbpf prints to stderr by default, and its callback belongs to the whole process, so we only borrow it. */
#pragma once

#include <bpf/libbpf.h>

static inline libbpf_print_fn_t libbpf_log_borrow(bool shows_log)
{
	libbpf_print_fn_t previous = libbpf_set_print(NULL);

	if (shows_log)
		libbpf_set_print(previous);
	return previous;
}

static inline void libbpf_log_give_back(const libbpf_print_fn_t *previous)
{
	libbpf_set_print(*previous);
}

/* Silences libbpf until the end of the block, unless the user asked for its log. */
#define SCOPED_LIBBPF_LOG(shows_log)                                                                         \
	__attribute__((cleanup(libbpf_log_give_back), unused)) libbpf_print_fn_t previous_log_ =             \
		libbpf_log_borrow(shows_log)
