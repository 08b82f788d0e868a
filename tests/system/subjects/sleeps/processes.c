/* Sleeps for threads, children and signals. */
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "scene.h"

static _Alignas(PAGE) char child_stack[1 << 20];

static void *run_nap(void *unused)
{
	prctl(PR_SET_NAME, "other");
	nap();
	return unused;
}

static void join_thread(void)
{
	pthread_t thread;

	pthread_create(&thread, NULL, run_nap, NULL);
	pthread_join(thread, NULL);
}

static void await_child(void)
{
	if (!must(fork()))
		_exit(run_nap(NULL) != NULL);
	wait(NULL);
}

static int nap_in_child(void *unused)
{
	return run_nap(unused) != NULL;
}

static void await_vfork(void)
{
	waitpid(must(clone(nap_in_child, child_stack + sizeof(child_stack), CLONE_VM | CLONE_VFORK | SIGCHLD,
			   NULL)),
		NULL, 0);
}

static void await_signal(void)
{
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, SIGUSR1);
	sigwaitinfo(&signals, NULL);
}

static void stop_child(void)
{
	int child = must(fork());

	if (!child) {
		prctl(PR_SET_NAME, scene_name);
		_exit(raise(SIGSTOP));
	}
	waitpid(child, NULL, WUNTRACED);
	nap();
	kill(child, SIGCONT);
	waitpid(child, NULL, 0);
}

const struct scene process_scenes[] = {
	{ "join", NULL, join_thread, NULL, IN_ALL },
	{ "child", NULL, await_child, NULL, IN_ALL },
	{ "vfork", NULL, await_vfork, NULL, IN_ALL },
	{ "signal", block_signal, await_signal, send_signal, IN_ALL },
	{ "stopped", stop_child, NULL, NULL, IN_ALL },
	{ 0 },
};
