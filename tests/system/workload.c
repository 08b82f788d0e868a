#include "workload.h"

#include <fcntl.h>
#include <sched.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "task_clock.h"

static __thread int task_clock = -1;
static __thread uint64_t before_task_clock;

void set_name(const char *name)
{
	CHECK(prctl(PR_SET_NAME, name) == 0);
}

void pin(unsigned cpu)
{
	cpu_set_t cpus;

	CPU_ZERO(&cpus);
	CPU_SET(cpu, &cpus);
	CHECK(sched_setaffinity(0, sizeof(cpus), &cpus) == 0);
}

void set_fifo(int priority)
{
	CHECK(sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ priority }) == 0);
}

void spin(uint64_t cpu_ns)
{
	for (uint64_t end = clock_ns(CLOCK_THREAD_CPUTIME_ID) + cpu_ns;
	     clock_ns(CLOCK_THREAD_CPUTIME_ID) < end;)
		for (volatile int i = 0; i < 2000; i++)
			continue;
}

pthread_t start_thread(void *(*function)(void *), void *argument)
{
	pthread_t thread;

	CHECK(pthread_create(&thread, NULL, function, argument) == 0);
	return thread;
}

void await_child(pid_t pid)
{
	int status = 1;

	CHECK(pid > 0 && waitpid(pid, &status, 0) == pid && status == 0);
}

static long count_switches(void)
{
	struct rusage usage;

	getrusage(RUSAGE_THREAD, &usage);
	return usage.ru_nvcsw + usage.ru_nivcsw;
}

static uint64_t run_queue_ns(void)
{
	SCOPED(close) int fd = open("/proc/thread-self/schedstat", O_RDONLY);
	char text[128] = "";

	CHECK(read(fd, text, sizeof(text) - 1) > 0);
	return strtoull(text + strcspn(text, " "), NULL, 10);
}

void time_this_thread(void)
{
	task_clock = task_clock_open();
	if (task_clock >= 0)
		before_task_clock = clock_ns(CLOCK_THREAD_CPUTIME_ID) - task_clock_read(task_clock);
}

void print_thread(const char *role)
{
	uint64_t time, cpu, on_cpu, waited;
	long switches;

	do {
		switches = count_switches();
		waited = run_queue_ns();
		cpu = clock_ns(CLOCK_THREAD_CPUTIME_ID);
		on_cpu = before_task_clock + task_clock_read(task_clock);
		time = clock_ns(CLOCK_BOOTTIME);
	} while (switches != count_switches());
	printf("{\"role\": \"%s\", \"tid\": %d, \"pid\": %d, \"time\": %" PRIu64 ", \"switches\": %ld, "
	       "\"cpu_ns\": %" PRIu64 ", \"on_cpu_ns\": %" PRIu64 ", \"run_queue_ns\": %" PRIu64 "}\n",
	       role, gettid(), getpid(), time, switches, cpu, on_cpu, waited);
}

int main(int argc, char **argv)
{
	const struct workload *const lists[] = { timing_workloads, identity_workloads, stall_workloads,
						 event_workloads, steady_workloads };

	setlinebuf(stdout);
	for (size_t i = 0; argc > 1 && i < ARRAY_SIZE(lists); i++) {
		for (const struct workload *workload = lists[i]; workload->name; workload++) {
			if (strcmp(workload->name, argv[1]) == 0) {
				workload->run(argc > 2 ? strtol(argv[2], NULL, 10) : 0);
				return 0;
			}
		}
	}
	errx(2, "usage: workload NAME [NUMBER]");
}
