/* Workloads about who a thread is. */
#include <errno.h>
#include <linux/sched.h>
#include <signal.h>
#include <sys/syscall.h>

#include "workload.h"

static void set_numbered_name(const char *prefix, long number)
{
	char name[32];

	snprintf(name, sizeof(name), "%s-%ld", prefix, number);
	set_name(name);
}

static void *name_and_end(void *number)
{
	set_numbered_name("short", (long)number);
	return NULL;
}

/* Ten processes. In spawner-P, threads short-(P * count) and up come and go. */
static void short_threads(long count)
{
	pid_t children[10];

	for (long process = 0; process < (long)ARRAY_SIZE(children); process++) {
		children[process] = fork();
		if (children[process])
			continue;
		set_numbered_name("spawner", process);
		for (long i = 0; i < count; i++)
			pthread_join(start_thread(name_and_end, (void *)(process * count + i)), NULL);
		print_thread("spawner");
		_exit(0);
	}
	for (size_t i = 0; i < ARRAY_SIZE(children); i++)
		await_child(children[i]);
}

/* Processes reused-0 and up, one after the other under one pid, faster than the kernel frees them. */
static void reuse_pid(long count)
{
	pid_t pid = 0;

	for (long i = 0; i < count; i++) {
		struct clone_args args = { .exit_signal = SIGCHLD };

		if (pid) {
			args.set_tid = (uintptr_t)&pid;
			args.set_tid_size = 1;
		}

		pid_t child = (pid_t)syscall(SYS_clone3, &args, sizeof(args));

		if (child == 0) {
			set_numbered_name("reused", i);
			print_thread("reused");
			_exit(0);
		}
		await_child(pid = child);
		clock_sleep(NS_PER_MS); /* For its last switch. */
	}
}

static void *exec_burner(void *unused)
{
	set_name("execer");
	print_thread("execer");
	execl("/proc/self/exe", "workload", "burn", "20", NULL);
	err(1, "exec");
}

static void exec_from_thread(long unused)
{
	pthread_join(start_thread(exec_burner, NULL), NULL);
}

static void *outlive_main(void *unused)
{
	clock_sleep(100 * NS_PER_MS);
	set_name("survivor");
	pthread_join(start_thread(name_and_end, NULL), NULL);
	print_thread("survivor");
	return NULL;
}

static void main_exits_first(long unused)
{
	set_name("early-main");
	start_thread(outlive_main, NULL);
	syscall(SYS_exit, 0);
}

static void *sleep_on(void *unused)
{
	print_thread("sibling");
	pause();
	return NULL;
}

/* Threads that sleep until we end, renamed by the main thread once a line arrives on stdin. */
static void rename_siblings(long unused)
{
	static const char *const names[] = { "sibling", "a b,\"c\"\n\033[2J", "\xff\xfe\x80 =1+1",
					     "# tracer: nop", "123456789012345" };
	pthread_t threads[ARRAY_SIZE(names)];

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		threads[i] = start_thread(sleep_on, NULL);
	getchar();
	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		CHECK(pthread_setname_np(threads[i], names[i]) == 0);
	set_name("two words");
	print_thread("renamer");
	getchar();
}

/* Its parent has been freed by the time that it takes its last name. */
static void orphan(long unused)
{
	if (fork())
		return;
	clock_sleep(300 * NS_PER_MS);
	set_name("orphan");
	pin(0);
	clock_sleep(NS_PER_MS);
	print_thread("orphan");
}

const struct workload identity_workloads[] = {
	{ "short-threads", short_threads },
	{ "reuse-pid", reuse_pid },
	{ "exec-from-thread", exec_from_thread },
	{ "main-exits-first", main_exits_first },
	{ "rename-siblings", rename_siblings },
	{ "orphan", orphan },
	{ NULL, NULL },
};
