#include "instrument/exits.h"

#include <alloca.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <sys/syscall.h>

#include "base/macros.h"
#include "instrument/logger.h"

/* Weak, so that a program's own definition wins. */
#define STANDS_BEFORE_LIBC __attribute__((weak, visibility("default")))

typedef int exec_function(const char *path, char *const argv[]);

/* They are NULL in a static program, and before the library has started. */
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
	/* A failure is not the program's to find. */
	if (!next.execvp)
		dlerror();
}

static __attribute__((noreturn)) void leave(int status)
{
	logger_before_leaving(NULL);
	if (next.exit)
		next.exit(status);
	for (;;)
		syscall(SYS_exit_group, status);
}

STANDS_BEFORE_LIBC void _exit(int status)
{
	leave(status);
}

STANDS_BEFORE_LIBC void _Exit(int status)
{
	leave(status);
}

static void resume_scoped(const bool *has_finished)
{
	if (*has_finished)
		logger_after_failed_exec();
}

#define LEAVING_FOR(path) SCOPED(resume) const bool has_finished = logger_before_leaving(path)

static int exec_with(const char *path, char *const argv[], char *const envp[])
{
	LEAVING_FOR(path);

	return next.execve ? next.execve(path, argv, envp) : (int)syscall(SYS_execve, path, argv, envp);
}

static int exec_plainly(const char *path, char *const argv[])
{
	LEAVING_FOR(path);

	return next.execv ? next.execv(path, argv) : (int)syscall(SYS_execve, path, argv, environ);
}

static int exec_searching(const char *file, char *const argv[])
{
	LEAVING_FOR(NULL);

	return next.execvp ? next.execvp(file, argv) : execvpe(file, argv, environ);
}

STANDS_BEFORE_LIBC int execve(const char *path, char *const argv[], char *const envp[])
{
	return exec_with(path, argv, envp);
}

STANDS_BEFORE_LIBC int execv(const char *path, char *const argv[])
{
	return exec_plainly(path, argv);
}

STANDS_BEFORE_LIBC int execvp(const char *file, char *const argv[])
{
	return exec_searching(file, argv);
}

STANDS_BEFORE_LIBC int fexecve(int fd, char *const argv[], char *const envp[])
{
	LEAVING_FOR(NULL);

	return next.fexecve ? next.fexecve(fd, argv, envp)
			    : (int)syscall(SYS_execveat, fd, "", argv, envp, AT_EMPTY_PATH);
}

/* Without a function, the environment follows the list. The heap is out of bounds after fork(). */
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
	return function ? function(path, argv) : exec_with(path, argv, va_arg(rest, char *const *));
}

#define DEFINE_LIST_FORM(name, function)                                                                     \
	STANDS_BEFORE_LIBC int name(const char *path, const char *arg, ...)                                  \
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

DEFINE_LIST_FORM(execl, exec_plainly)
DEFINE_LIST_FORM(execlp, exec_searching)
DEFINE_LIST_FORM(execle, NULL)
