/* A program that has sections in its own versions of libc's functions, which the library calls too. */
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <schedscope/instrument.h>

enum {
	STATUS = 7
};

void *libc_malloc(size_t size) __asm__("__libc_malloc");

void *malloc(size_t size)
{
	SCHEDSCOPE_SCOPE("malloc");
	return libc_malloc(size);
}

ssize_t write(int fd, const void *buf, size_t n)
{
	SCHEDSCOPE_SCOPE("write");
	return syscall(SYS_write, fd, buf, n);
}

int close(int fd)
{
	SCHEDSCOPE_SCOPE("close");
	return (int)syscall(SYS_close, fd);
}

static void work(void)
{
	SCHEDSCOPE_SCOPE("work");
}

int main(void)
{
	schedscope_counters_add(NULL, "task-clock", NULL);
	for (int i = 0; i < 2; i++) {
		schedscope_counters_deregister(NULL);
		schedscope_counters_register(NULL);
		work();
	}
	schedscope_counters_add(NULL, "page-faults", NULL);
	schedscope_counters_register(NULL);
	if (fork() == 0) {
		work();
		return 0;
	}
	wait(NULL);
	return STATUS;
}
