/* Programs that signals interrupt at a bad moment, or that end oddly. Each exits with status 7. */
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include <schedscope/instrument.h>

enum {
	STATUS = 7
};

static void (*leave)(int status);

static void *work(void *unused)
{
	SCHEDSCOPE_SCOPE("work");
	return NULL;
}

static void call_every(suseconds_t us, void (*handler)(int number))
{
	signal(SIGALRM, handler);
	setitimer(ITIMER_REAL, &(struct itimerval){ { 0, us }, { 0, us } }, NULL);
}

static void leave_on_signal(int number)
{
	leave(STATUS);
}

static void mark_on_signal(int number)
{
	schedscope_marker("tick");
}

/* Blocks of this size bypass the thread's cache, so the allocator's lock is held most of the time. */
static void allocate(void)
{
	void *volatile block = malloc(5000);

	free(block);
}

static void flush(void)
{
	schedscope_logger_flush(NULL);
}

static void leave_during(void (*step)(void))
{
	work(NULL);
	call_every(20000, leave_on_signal);
	for (;;)
		step();
}

/* The first signal is to come while the logger makes the shared memory, which takes about 100 us. */
static void record_while_opening(void)
{
	call_every(50, mark_on_signal);
	schedscope_logger_open("log.pftrace", 0, NULL);
	work(NULL);
	exit(STATUS);
}

static void exit_at_end(void)
{
	_exit(STATUS);
}

static void end_last_thread_without_proc(void)
{
	work(NULL);
	if (chroot(".") == 0 && atexit(exit_at_end) == 0)
		pthread_exit(NULL);
}

static void kill_child(void)
{
	work(NULL);
	if (fork() == 0) {
		work(NULL);
		raise(SIGKILL);
	}
	wait(NULL);
	exit(STATUS);
}

int main(int argc, char **argv)
{
	leave = argc > 2 && strcmp(argv[2], "_exit") == 0 ? _exit : exit;
	if (argc > 1 && strcmp(argv[1], "allocating") == 0)
		leave_during(allocate);
	if (argc > 1 && strcmp(argv[1], "flushing") == 0)
		leave_during(flush);
	if (argc > 1 && strcmp(argv[1], "opening") == 0)
		record_while_opening();
	if (argc > 1 && strcmp(argv[1], "chroot") == 0)
		end_last_thread_without_proc();
	if (argc > 1 && strcmp(argv[1], "killed") == 0)
		kill_child();
	return 2;
}
