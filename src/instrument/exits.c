#include "instrument/exits.h"

#include <alloca.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <sys/syscall.h>

#include "base/macros.h"
#include "instrument/logger.h"

/* The definitions are weak, so that a program's own wins. */
#define INTERPOSED __attribute__((weak, visibility("default")))

typedef int exec_function(const char *path, char *const argv[]);

/* These are libc's functions. They are NULL in a static program, and before the library has started. */
static struct {
	void (*exit)(int status);
	int (*execve)(const char *path, char *const argv[], char *const envp[]);
	int (*fexecve)(int fd, char *const argv[], char *const envp[]);
	exec_function *execv;
	exec_function *execvp;
} next;

void exits_prepare(void)
{
	next.exit = (__typeof__(next.exit))dlsym(RTLD_NEXT, "_exit");
	next.execve = (__typeof__(next.execve))dlsym(RTLD_NEXT, "execve");
	next.fexecve = (__typeof__(next.fexecve))dlsym(RTLD_NEXT, "fexecve");
	next.execv = (exec_function *)dlsym(RTLD_NEXT, "execv");
	next.execvp = (exec_function *)dlsym(RTLD_NEXT, "execvp");
	/* The program's own dlerror() must not report our failure. */
	if (!next.execvp)
		dlerror();
}

static __attribute__((noreturn)) void exit_now(int status)
{
	logger_before_exec_or_exit(NULL);
	if (next.exit)
		next.exit(status);
	for (;;)
		syscall(SYS_exit_group, status);
}

INTERPOSED void _exit(int status)
{
	exit_now(status);
}

INTERPOSED void _Exit(int status)
{
	exit_now(status);
}

static void resume_scoped(const bool *has_finished)
{
	if (*has_finished)
		logger_after_failed_exec();
}

#define LOGGER_FINISHED_FOR(path) SCOPED(resume) const bool has_finished = logger_before_exec_or_exit(path)

static int do_execve(const char *path, char *const argv[], char *const envp[])
{
	LOGGER_FINISHED_FOR(path);

	return next.execve ? next.execve(path, argv, envp) : (int)syscall(SYS_execve, path, argv, envp);
}

static int do_execv(const char *path, char *const argv[])
{
	LOGGER_FINISHED_FOR(path);

	return next.execv ? next.execv(path, argv) : (int)syscall(SYS_execve, path, argv, environ);
}

static int do_execvp(const char *file, char *const argv[])
{
	LOGGER_FINISHED_FOR(NULL);

	return next.execvp ? next.execvp(file, argv) : execvpe(file, argv, environ);
}

INTERPOSED int execve(const char *path, char *const argv[], char *const envp[])
{
	return do_execve(path, argv, envp);
}

INTERPOSED int execv(const char *path, char *const argv[])
{
	return do_execv(path, argv);
}

INTERPOSED int execvp(const char *file, char *const argv[])
{
	return do_execvp(file, argv);
}

INTERPOSED int fexecve(int fd, char *const argv[], char *const envp[])
{
	LOGGER_FINISHED_FOR(NULL);

	return next.fexecve ? next.fexecve(fd, argv, envp)
			    : (int)syscall(SYS_execveat, fd, "", argv, envp, AT_EMPTY_PATH);
}

/*
 * A NULL `function` stands for execle(), whose environment follows the list. The list goes on the stack,
 * since malloc() is not safe after fork().
 */
static int exec_list(exec_function *function, const char *path, const char *first, va_list rest)
{
	size_t count = 1;
	va_list copy;

	va_copy(copy, rest);
	for (const char *argument = first; argument; count++)
		argument = va_arg(copy, const char *);
	va_end(copy);

	char **argv = alloca(count * sizeof(*argv));

	argv[0] = (char *)first;
	for (size_t i = 1; i < count; i++)
		argv[i] = va_arg(rest, char *);
	return function ? function(path, argv) : do_execve(path, argv, va_arg(rest, char *const *));
}

#define DEFINE_LIST_FORM(name, function)                                                                     \
	INTERPOSED int name(const char *path, const char *arg, ...)                                          \
	{                                                                                                    \
		va_list rest;                                                                                \
                                                                                                             \
		va_start(rest, arg);                                                                         \
                                                                                                             \
		int rc = exec_list(function, path, arg, rest);                                               \
                                                                                                             \
		va_end(rest);                                                                                \
		return rc;                                                                                   \
	}

DEFINE_LIST_FORM(execl, do_execv)
DEFINE_LIST_FORM(execlp, do_execvp)
DEFINE_LIST_FORM(execle, NULL)
