/* native MODE: spins or sleeps in main > outer > inner > spin, after arranging something that hinders
 * unwinding. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#define FUNCTION static __attribute__((noinline, used))
#define INLINED static inline __attribute__((always_inline))
/* This keeps the call before it from becoming a jump. */
#define STAY __asm__ volatile("")

enum {
	STACK_SIZE = 64 << 10,
	PAGE = 4096
};

extern char __executable_start[], _init[], etext[]; // NOLINT

static long spin_ms = 200;
static const char *until_file;

static int is_done(long began_ms)
{
	return until_file ? access(until_file, F_OK) == 0 : clock() / 1000 - began_ms >= spin_ms;
}

INLINED void count_down(void)
{
	long left = 1000000;

	__asm__ volatile("1: dec %0; jnz 1b" : "+r"(left)); /* The hot line. */
}

FUNCTION void spin(void)
{
	for (long began_ms = clock() / 1000; !is_done(began_ms);)
		count_down(); /* The inlined call. */
}

FUNCTION void inner(void)
{
	spin();
	STAY;
}

FUNCTION void outer(void)
{
	inner(); /* The outer call. */
	STAY;
}

/* The first has neither a type nor a size. The second has a label of that kind inside it. */
__asm__(".text\n.globl bare, inside\n"
	"bare: .cfi_startproc\n mov $100000000, %ecx\n 1: dec %ecx\n jnz 1b\n ret\n .cfi_endproc\n"
	".type sized, @function\n sized: .cfi_startproc\n mov $100000000, %ecx\n"
	"inside: dec %ecx\n jnz inside\n ret\n .cfi_endproc\n .size sized, . - sized\n");
void bare(void);
void sized(void);

FUNCTION void handler(int signal)
{
	outer();
	STAY;
}

FUNCTION void hang(int signal)
{
	puts("ready");
	sleep(100); // NOLINT(bugprone-signal-handler)
	STAY;
}

FUNCTION void raise_on_own_stack(void (*function)(int))
{
	static char stack[STACK_SIZE];

	sigaltstack(&(stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) }, NULL);
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = function, .sa_flags = SA_ONSTACK }, NULL);
	raise(SIGUSR1);
	STAY;
}

FUNCTION void *nap(void *unused)
{
	usleep(100000);
	STAY;
	return NULL;
}

FUNCTION void nap_in_thread(void)
{
	pthread_t thread;

	pthread_create(&thread, NULL, nap, NULL);
	pthread_join(thread, NULL);
	STAY;
}

static struct {
	long orders;
	pthread_mutex_t lock;
} shop = { .lock = PTHREAD_MUTEX_INITIALIZER };

FUNCTION void *take(void *lock)
{
	pthread_mutex_lock(lock);
	STAY;
	return NULL;
}

/* Holds the lock until another thread has begun to wait for it, and for a while longer. */
FUNCTION void contend(pthread_mutex_t *lock)
{
	pthread_t thread;

	pthread_mutex_lock(lock);
	pthread_create(&thread, NULL, take, lock);
	while (*(volatile int *)lock == 1)
		usleep(1000);
	usleep(200000);
	pthread_mutex_unlock(lock);
	pthread_join(thread, NULL);
}

FUNCTION void run_coroutine(void)
{
#ifdef __GLIBC__
	static ucontext_t home, coroutine;
	static char stack[STACK_SIZE];

	getcontext(&coroutine);
	coroutine.uc_stack =
		(stack_t){ .ss_sp = memset(stack, 0x5a, sizeof(stack)), .ss_size = sizeof(stack) };
	coroutine.uc_link = &home;
	makecontext(&coroutine, outer, 0);
	swapcontext(&home, &coroutine);
#endif
}

/* Like a loader of huge pages, this puts a copy of the code in the code's place. */
FUNCTION void move_text(void)
{
	char *text = _init - (long)_init % PAGE;
	size_t size = (size_t)(etext - text + PAGE - 1) / PAGE * PAGE;
	char *copy = mmap(NULL, size, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (mremap(memcpy(copy, text, size), size, size, MREMAP_MAYMOVE | MREMAP_FIXED, text) == MAP_FAILED ||
	    mprotect(text, size, PROT_READ | PROT_EXEC) < 0)
		abort();
}

/* A second argument names a file, and the spinning then lasts until that exists. */
int main(int argc, char **argv)
{
	const char *mode = argv[1];

	setvbuf(stdout, NULL, _IOLBF, 0);
	until_file = argv[2];
	if (strcmp(mode, "signal") == 0 || strcmp(mode, "hang") == 0) {
		raise_on_own_stack(*mode == 's' ? handler : hang);
	} else if (strcmp(mode, "nap") == 0) {
		nap_in_thread();
		nap(NULL);
	} else if (strcmp(mode, "coroutine") == 0) {
		run_coroutine();
	} else if (strcmp(mode, "locks") == 0) {
		contend(&shop.lock);
		contend(&(pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER);
	} else if (strcmp(mode, "labels") == 0) {
		bare();
		sized();
	} else {
		if (strcmp(mode, "move") == 0)
			move_text();
		puts("ready");
		outer();
	}
	return 0;
}
