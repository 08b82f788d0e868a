/* Sleeps on locks, conditions and other futexes. */
#include <linux/futex.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <sys/syscall.h>

#include "scene.h"

enum {
	NR_FUTEX_WAIT = 455
};

static _Alignas(8) uint32_t word;
static pthread_mutex_t mutex;
static pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;
static pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
static pthread_barrier_t barrier;
static sem_t semaphore;

static void hold_mutex_of(int protocol, int robustness)
{
	pthread_mutexattr_t attributes;

	pthread_mutexattr_init(&attributes);
	pthread_mutexattr_setprotocol(&attributes, protocol);
	pthread_mutexattr_setrobust(&attributes, robustness);
	pthread_mutex_init(&mutex, &attributes);
	pthread_mutex_lock(&mutex);
}

static void hold_mutex(void)
{
	hold_mutex_of(PTHREAD_PRIO_NONE, PTHREAD_MUTEX_STALLED);
	printf("%s %lu\n", scene_name, (unsigned long)&mutex);
}

static void hold_pi_mutex(void)
{
	hold_mutex_of(PTHREAD_PRIO_INHERIT, PTHREAD_MUTEX_STALLED);
}

static void hold_robust_mutex(void)
{
	hold_mutex_of(PTHREAD_PRIO_NONE, PTHREAD_MUTEX_ROBUST);
}

static void release_mutex(void)
{
	pthread_mutex_unlock(&mutex);
}

static void pass_mutex(void)
{
	pthread_mutex_lock(&mutex);
	release_mutex();
}

static void hold_for_writing(void)
{
	pthread_rwlock_wrlock(&rwlock);
}

static void hold_for_reading(void)
{
	pthread_rwlock_rdlock(&rwlock);
}

static void release_rwlock(void)
{
	pthread_rwlock_unlock(&rwlock);
}

static void pass_as_reader(void)
{
	hold_for_reading();
	release_rwlock();
}

static void pass_as_writer(void)
{
	hold_for_writing();
	release_rwlock();
}

static void await_condition(void)
{
	pthread_mutex_t own = PTHREAD_MUTEX_INITIALIZER;

	pthread_mutex_lock(&own);
	pthread_cond_wait(&condition, &own);
	pthread_mutex_unlock(&own);
}

static void signal_condition(void)
{
	pthread_cond_signal(&condition);
}

static void init_semaphore(void)
{
	sem_init(&semaphore, 0, 0);
}

static void await_semaphore(void)
{
	sem_wait(&semaphore);
}

static void post_semaphore(void)
{
	sem_post(&semaphore);
}

static void init_barrier(void)
{
	pthread_barrier_init(&barrier, NULL, 2);
}

/* The second round waits on the value 2, as a mutex does. */
static void meet_twice(void)
{
	pthread_barrier_wait(&barrier);
	pthread_barrier_wait(&barrier);
}

static void meet_twice_slowly(void)
{
	pthread_barrier_wait(&barrier);
	nap();
	pthread_barrier_wait(&barrier);
}

static void park_like_go(void)
{
	syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, word = 0, NULL);
}

static void park_like_rust(void)
{
	syscall(SYS_futex, &word, FUTEX_WAIT_BITSET_PRIVATE, word = UINT32_MAX, NULL, NULL,
		FUTEX_BITSET_MATCH_ANY);
}

/* Rust's condition variable waits like this after two signals. */
static void await_count(void)
{
	syscall(SYS_futex, &word, FUTEX_WAIT_BITSET_PRIVATE, word = 2, NULL, NULL, FUTEX_BITSET_MATCH_ANY);
}

static void await_by_futex_wait(void)
{
	syscall(NR_FUTEX_WAIT, &word, word = 2, FUTEX_BITSET_MATCH_ANY, FUTEX_32 | FUTEX_PRIVATE_FLAG, NULL,
		0);
}

static void await_by_futex_waitv(void)
{
	struct futex_waitv waiter = { word = 2, (uintptr_t)&word, FUTEX_32 | FUTEX_PRIVATE_FLAG, 0 };

	syscall(SYS_futex_waitv, &waiter, 1, 0, NULL, 0);
}

static void clear_word(void)
{
	word = 0;
	syscall(SYS_futex, &word, FUTEX_WAKE_PRIVATE, 1);
}

static void count_up(void)
{
	word++;
	syscall(SYS_futex, &word, FUTEX_WAKE_PRIVATE, 1);
}

const struct scene futex_scenes[] = {
	{ "mutex", hold_mutex, pass_mutex, release_mutex, IN_ALL },
	{ "mutex-pi", hold_pi_mutex, pass_mutex, release_mutex, IN_ALL },
	{ "mutex-robust", hold_robust_mutex, pass_mutex, release_mutex, IN_ALL },
	{ "reader", hold_for_writing, pass_as_reader, release_rwlock, IN_ALL },
	{ "writer", hold_for_reading, pass_as_writer, release_rwlock, IN_ALL },
	{ "condition", NULL, await_condition, signal_condition, IN_ALL },
	{ "semaphore", init_semaphore, await_semaphore, post_semaphore, IN_ALL },
	{ "barrier", init_barrier, meet_twice, meet_twice_slowly, IN_ALL },
	{ "park-go", NULL, park_like_go, count_up, IN_ALL },
	{ "park-rust", NULL, park_like_rust, count_up, IN_ALL },
	{ "count", NULL, await_count, count_up, IN_ALL },
	{ "futex-wait", NULL, await_by_futex_wait, clear_word, BY_NAME },
	{ "futex-waitv", NULL, await_by_futex_waitv, clear_word, BY_NAME },
	{ 0 },
};
