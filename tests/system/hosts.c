/* Programs that are hard on a library. Each prints what it can observe, and has a known number of sections.
 */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <locale.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <schedscope/instrument.h>

#include "workload.h"

static char **arguments;

static void *work(void *unused)
{
	SCHEDSCOPE_SCOPE("work");
	return NULL;
}

static void in_thread(void *(*function)(void *))
{
	pthread_t thread;

	CHECK(pthread_create(&thread, NULL, function, NULL) == 0 && pthread_join(thread, NULL) == 0);
}

static void await_children(void)
{
	for (int status; wait(&status) > 0;)
		printf("status %d\n", status);
}

/* The files take every number that the library may have had. */
static void store_rows(void)
{
	int last = -1;

	for (int fd; last < 1000 && (fd = open("table", O_RDWR | O_CREAT | O_APPEND, 0600)) >= 0; last = fd)
		CHECK(dprintf(fd, "%d\n", fd) > 0 && lseek(fd, 0, SEEK_SET) == 0);
	work(NULL);
	in_thread(work);
	schedscope_logger_flush(NULL);
	fflush(NULL);
	if (fork() == 0) {
		work(NULL);
		exit(write(last, "child\n", 6) != 6);
	}
	wait(NULL);
	for (int fd = 3; fd <= last; fd++)
		CHECK(lseek(fd, 0, SEEK_CUR) == 0 || fd == last);
}

static void closing(void)
{
	CHECK(schedscope_counters_add(NULL, "task-clock", NULL) == 0);
	schedscope_counters_register(NULL);
	CHECK(schedscope_counters_read_every(NULL, NS_PER_MS, NULL) == 0);
	work(NULL);
	CHECK(schedscope_counters_read_every(NULL, 0, NULL) == 0);
	closefrom(3);
	store_rows();
}

/* Its standard output stays open, so that the test can wait for its end. */
static void daemonizing(void)
{
	work(NULL);
	CHECK(daemon(1, 1) == 0);
	work(NULL);
	closefrom(3);
	CHECK(mkdir("home", 0700) == 0 && chdir("home") == 0);
	store_rows();
}

/* The test starts it without descriptors 0 to 2. */
static void without_stdio(void)
{
	work(NULL);

	bool can_print = write(STDOUT_FILENO, "text", 4) == 4;

	for (int i = 0; i < 3; i++) {
		int fd = open("table", O_WRONLY | O_CREAT | O_APPEND, 0600);

		dprintf(fd, "%d %d\n", fd, can_print);
	}
	work(NULL);
}

static void prefork(void)
{
	work(NULL);
	for (int i = 0; i < 8; i++) {
		if (fork() == 0) {
			work(NULL);
			(i % 2 ? exit : _exit)(3);
		}
	}
	await_children();
}

static void *use_plugin(void *unused)
{
	void *plugin = dlopen(arguments[2], RTLD_NOW);

	CHECK(plugin);
	((void (*)(void))dlsym(plugin, "render"))();
	work(NULL);
	dlclose(plugin);
	printf("still loaded: %d\n", dlopen(arguments[2], RTLD_NOW | RTLD_NOLOAD) != NULL);
	return NULL;
}

static void plugins(void)
{
	for (int i = 0; i < 3; i++)
		in_thread(use_plugin);
	if (fork() == 0)
		exit(0);
	await_children();
	printf("next descriptor: %d\n", dup(0));
}

static void stages(void)
{
	const char *self = arguments[0];

	work(NULL);
	printf("stage %c\n", *arguments[2]);
	fflush(stdout);
	if (*arguments[2] == '1')
		execle(self, self, "stages", "2", NULL, environ);
	if (*arguments[2] == '2')
		execlp(self, self, "stages", "3", NULL);
	if (*arguments[2] != '3')
		execl(self, self, "stages", "1", NULL);

	int rc = execvp("there is no such program", arguments);

	printf("%d %d\n", rc, errno);
	work(NULL);
}

static void *outlive_main(void *main_thread)
{
	CHECK(pthread_join(*(pthread_t *)main_thread, NULL) == 0);
	work(NULL);
	printf("buffered until the exit\n");
	return NULL;
}

static void say_goodbye(void)
{
	sigset_t mask;

	work(NULL);
	pthread_sigmask(SIG_SETMASK, NULL, &mask);
	printf("goodbye %d\n", sigismember(&mask, SIGTERM));
}

static void main_leaves(void)
{
	static pthread_t main_thread, thread;

	main_thread = pthread_self();
	work(NULL);
	CHECK(atexit(say_goodbye) == 0 && pthread_create(&thread, NULL, outlive_main, &main_thread) == 0);
	pthread_exit(NULL);
}

static void *cancelled(void *unused)
{
	pthread_cancel(pthread_self());
	work(NULL);
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, NULL);
	printf("not cancelled in a call\n");
	return NULL;
}

static void surroundings(void)
{
	sigset_t mask;

	printf("errno at the start: %d\n", errno);
	in_thread(cancelled);
	CHECK(setlocale(LC_NUMERIC, "comma") && mkdir("home", 0700) == 0 && chdir("home") == 0);
	sigemptyset(&mask);
	sigaddset(&mask, SIGUSR1);
	sigprocmask(SIG_SETMASK, &mask, NULL);
	errno = EDOM;
	work(NULL);
	schedscope_counter("ratio", 1.5);
	schedscope_counters_add(NULL, "task-clock,1:999", NULL);
	schedscope_counters_register(NULL);
	schedscope_counters_read(NULL, NULL, 0);
	schedscope_setup("absent", NULL);
	schedscope_logger_flush(NULL);
	printf("errno: %d\n", errno);
	sigprocmask(SIG_SETMASK, NULL, &mask);
	printf("%.1f %d %d\n", 1.5, sigismember(&mask, SIGUSR1), sigismember(&mask, SIGTERM));
}

int main(int argc, char **argv)
{
	const struct {
		const char *name;
		void (*run)(void);
	} hosts[] = { { "closing", closing },	      { "daemonizing", daemonizing },
		      { "no-stdio", without_stdio },  { "prefork", prefork },
		      { "plugins", plugins },	      { "stages", stages },
		      { "main-leaves", main_leaves }, { "surroundings", surroundings } };

	arguments = argv;
	for (size_t i = 0; argc > 2 && i < ARRAY_SIZE(hosts); i++)
		if (strcmp(hosts[i].name, argv[1]) == 0)
			hosts[i].run();
	return argc > 2 ? 0 : 2;
}
