/*
 * A JIT compiler in small: compiler STEP...
 * It has one place for code, and the steps say when that gets which name, and when it runs.
 */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define KEPT __attribute__((noinline, used))
#define NO_TAIL_CALL __asm__ volatile("")

/* push %rbp; mov %rsp, %rbp; call *%rdi; pop %rbp; ret */
static const unsigned char code[] = { 0x55, 0x48, 0x89, 0xe5, 0xff, 0xd7, 0x5d, 0xc3 };
static void (*generated)(void (*)(void));
static FILE *out;

static uint64_t now(clockid_t clock)
{
	struct timespec time;

	clock_gettime(clock, &time);
	return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

static KEPT void spin(void)
{
	for (uint64_t end = now(CLOCK_THREAD_CPUTIME_ID) + 200000000; now(CLOCK_THREAD_CPUTIME_ID) < end;)
		for (volatile int i = 0; i < 100000; i++)
			continue;
}

static KEPT void nap(void)
{
	for (int i = 0; i < 3; i++)
		usleep(5000);
	NO_TAIL_CALL;
}

static KEPT void early(void)
{
	generated(spin);
	generated(nap);
	NO_TAIL_CALL;
}

static KEPT void late(void)
{
	generated(nap);
	generated(spin);
	NO_TAIL_CALL;
}

/* Nothing is written before a flush or the exit. The test removes the file, through the link. */
static void open_file(const char *format)
{
	char path[64];

	snprintf(path, sizeof(path), format, getpid());
	out = fopen(path, "a+");
	if (!out || (*path == '/' && symlink(path, "perf.map") < 0))
		exit(1);
}

static void open_dump(void)
{
	const uint32_t header[10] = { 0x4a695444, 1, sizeof(header), 62, 0, (uint32_t)getpid() };

	open_file("jit-%d.dump");
	fwrite(header, sizeof(header), 1, out);
	if (mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(out), 0) == MAP_FAILED)
		exit(1);
}

static void write_load(const char *name)
{
	uint64_t record[7] = {
		0, now(CLOCK_MONOTONIC), 0, (uintptr_t)generated, (uintptr_t)generated, sizeof(code)
	};

	record[0] = (uint64_t)(sizeof(record) + strlen(name) + 1 + sizeof(code)) << 32;
	fwrite(record, sizeof(record), 1, out);
	fwrite(name, strlen(name) + 1, 1, out);
	fwrite(code, sizeof(code), 1, out);
}

static void take(const char *step)
{
	if (strcmp(step, "map") == 0)
		open_file("/tmp/perf-%d.map");
	else if (strcmp(step, "dump") == 0)
		open_dump();
	else if (strncmp(step, "line=", 5) == 0)
		fprintf(out, "%lx %zx %s\n", (unsigned long)generated, sizeof(code), step + 5);
	else if (strncmp(step, "load=", 5) == 0)
		write_load(step + 5);
	else if (strcmp(step, "flush") == 0)
		fflush(out);
	else if (strcmp(step, "early") == 0)
		early();
	else if (strcmp(step, "late") == 0)
		late();
	else if (system(step) != 0) // NOLINT(cert-env33-c)
		exit(1);
}

int main(int count, char **steps)
{
	void *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	generated = memcpy(page, code, sizeof(code));
	for (int i = 1; i < count; i++)
		take(steps[i]);
	return 0;
}
