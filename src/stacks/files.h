/* Opens the files of other processes: only regular ones, and only inside the root that is meant. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Takes a thread in our pid namespace, or 0 for our own root. Returns -1 if it has gone. */
int files_open_root(int32_t tid);

/* Returns -1 on any failure. Opening a FIFO or a device has no effect on it. */
int files_open_in(int root, const char *path);

/* Likewise for what a process has mapped there, even if it has been deleted. */
int files_open_mapped(int32_t tid, uint64_t start, uint64_t end);

/* Calls that may hang are left to a thread, which is abandoned if they do. */
struct errand {
	void (*run)(struct errand *errand);
	void (*discard)(struct errand *errand); /* Frees it, on that thread, if it ends too late. */
	_Atomic bool claimed;
};

enum errand_result {
	ERRAND_DONE,
	ERRAND_ABANDONED /* It is no longer the caller's. */
};

/* `abandoned` counts them. Past a limit, errands are discarded without being run. */
enum errand_result errand_run(struct errand *errand, uint64_t patience_ns, uint32_t *abandoned);
