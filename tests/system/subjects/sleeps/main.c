/*
 * Threads that each sleep on one thing, and are named after it.
 *
 * Usage: sleeps SCENE...     A scene is the name of a thread, or "all" for those that are marked IN_ALL.
 */
#include <err.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "scene.h"

const char *scene_name;
static void (*sleeper_body)(void);
static atomic_int sleeper_tid;

int must(long result)
{
	if (result < 0)
		err(1, "%s", scene_name);
	return (int)result;
}

void nap(void)
{
	usleep(NAP_MS * 1000);
}

void block_signal(void)
{
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, SIGUSR1);
	sigprocmask(SIG_BLOCK, &signals, NULL);
}

void send_signal(void)
{
	must(syscall(SYS_tgkill, getpid(), sleeper_tid, SIGUSR1));
}

static void *run_sleeper(void *unused)
{
	prctl(PR_SET_NAME, scene_name);
	sleeper_tid = gettid();
	sleeper_body();
	return unused;
}

static bool is_asleep(int tid)
{
	char text[256] = "";

	snprintf(text, sizeof(text), "/proc/%d/stat", tid);

	int fd = open(text, O_RDONLY);
	bool is_running = fd >= 0 && read(fd, text, sizeof(text) - 1) > 0 && strstr(text, ") R");

	close(fd);
	return !is_running;
}

static pthread_t start(void (*body)(void))
{
	pthread_t thread;

	sleeper_body = body;
	sleeper_tid = 0;
	pthread_create(&thread, NULL, run_sleeper, NULL);
	return thread;
}

static void play(const struct scene *scene)
{
	scene_name = scene->name;
	if (scene->prepare)
		scene->prepare();
	if (!scene->sleep)
		return;

	pthread_t thread = start(scene->sleep);

	if (scene->wake) {
		while (!sleeper_tid || !is_asleep(sleeper_tid))
			usleep(1000);
		nap();
		fflush(stdout);
		scene->wake();
	}
	pthread_join(thread, NULL);
}

static const struct scene timer_scenes[] = {
	{ "timer", NULL, nap, NULL, IN_ALL },
	{ 0 },
};

static const struct scene *const tables[] = { timer_scenes, descriptor_scenes, futex_scenes, process_scenes,
					      file_scenes,  limit_scenes,      NULL };

static void play_chosen(const char *word)
{
	bool plays_all = strcmp(word, "all") == 0;

	for (const struct scene *const *table = tables; *table; table++)
		for (const struct scene *scene = *table; scene->name; scene++)
			if (plays_all ? scene->played == IN_ALL : strcmp(word, scene->name) == 0)
				play(scene);
}

int main(int argc, char **argv)
{
	signal(SIGPIPE, SIG_IGN);
	for (int i = 1; i < argc; i++)
		play_chosen(argv[i]);
	return 0;
}
