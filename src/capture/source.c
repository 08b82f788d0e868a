#include "capture/source.h"

#include <sys/epoll.h>

#include "base/error.h"

size_t source_claim_lanes(struct capture *capture, size_t count)
{
	size_t first = capture->lanes_claimed;

	capture->lanes_claimed += count;
	return first;
}

/* The watch is edge-triggered: a ring is readable whenever it holds anything, but wakes us only past its
 * mark. */
int source_watch(const struct capture *capture, int fd, struct schedscope_error *err)
{
	struct epoll_event event = { .events = EPOLLIN | EPOLLET };

	if (epoll_ctl(capture->epoll_fd, EPOLL_CTL_ADD, fd, &event) < 0)
		return kernel_explain_refusal(error_code(errno), "wait for events", err);
	return 0;
}

const struct symbols *source_kernel_symbols(struct capture *capture)
{
	if (!capture->has_tried_kernel_symbols && !symbols_load_kernel(&capture->kernel_symbols))
		warnings_add(&capture->warnings,
			     "kernel functions have no names, since /proc/kallsyms hides them; that "
			     "needs kernel.kptr_restrict below 2, and CAP_SYSLOG");
	capture->has_tried_kernel_symbols = true;
	return &capture->kernel_symbols;
}
