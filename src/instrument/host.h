/* Keeps the library out of the way of the program that hosts it. All of this is safe in a signal handler. */
#pragma once

#include <locale.h>
#include <stdatomic.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/macros.h"

/* With any other TLS model, a thread's first access could call malloc(). */
#define THREAD_LOCAL _Thread_local __attribute__((tls_model("initial-exec")))

struct host_state {
	int errnum;
	int cancellation;
	locale_t locale;
};

struct host_state host_save(void);
void host_restore_scoped(const struct host_state *state);

/* Until the end of the block, the locale is C and the thread cannot be cancelled. Then errno is put back. */
#define HOST_GUARDED SCOPED(host_restore) const struct host_state guarded_ = host_save()

/*
 * These get and free zeroed memory without malloc(). A signal handler that interrupts malloc() may record, or
 * call exit(), and must not then wait for its lock. host_alloc() returns NULL when out of memory.
 */
void *host_alloc(size_t size);
void host_free(void *memory, size_t size);

/* Moves a new descriptor away from the low numbers, which the program expects to get itself. Accepts -1. */
int host_move_fd(int fd);

/*
 * A descriptor with its file's identity. The program may close any descriptor, and then get its number for a
 * file of its own.
 */
struct owned_fd {
	int fd;
	dev_t device;
	ino_t inode;
};

struct owned_fd owned_fd_from(int fd);

/* Returns -1 if the number no longer stands for that file. */
int owned_fd_get(const struct owned_fd *ours);

/*
 * These wrap a futex, which needs no descriptor. The wait ends when the word differs from `seen`, after `ns`,
 * or spuriously.
 */
void host_wait(_Atomic uint32_t *word, uint32_t seen, uint64_t ns);
void host_wake(_Atomic uint32_t *word);
