#include "session/feature_probe.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <schedscope/capture.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/warnings.h"
#include "capture/kernel.h"

#define SHORTEST_OFFCPU (10 * NS_PER_US)

struct feature_probe {
	bool verbose;
	feature_probe_listener *tell;
	void *context;
	struct warnings told;
};

/* The process in the task filter sleeps all along, so the capture ends with its stack. */
static int check_stacks(struct schedscope_capture *capture, struct schedscope_error *err)
{
	struct schedscope_capture_stats stats = { .size = sizeof(stats) };

	schedscope_capture_get_stats(capture, &stats);
	if (stats.whole_stacks)
		return 0;
	return error_set(
		err, -EPERM,
		"the stack of a running process could not be unwound; that needs /proc to be mounted for our pid "
		"namespace, and process_vm_readv, /proc/PID/maps and /proc/PID/root to be allowed by any "
		"seccomp filter or security module");
}

/* Records for a moment, into /dev/null. */
static bool try_capture(struct feature_probe *probe, const char *feature,
			struct schedscope_capture_options options)
{
	SCOPED(close) int nowhere = open("/dev/null", O_WRONLY | O_CLOEXEC);
	struct schedscope_capture *capture = NULL;
	struct schedscope_error err;
	const char *warning;

	options.size = sizeof(options);
	options.flags |= SCHEDSCOPE_CAPTURE_NO_APPS | (probe->verbose ? SCHEDSCOPE_CAPTURE_LIBBPF_LOG : 0);

	int rc = schedscope_capture_open(&options, &capture, &err);

	if (rc == 0 && (rc = schedscope_capture_start(capture, nowhere, &err)) == 0) {
		clock_sleep(10 * options.min_block_ns);
		rc = schedscope_capture_stop(capture, &err);
	}
	if (rc == 0 && options.stacks)
		rc = check_stacks(capture, &err);
	probe->tell(probe->context, feature, rc < 0 ? err.message : NULL);
	for (size_t i = 0; capture && (warning = schedscope_capture_warning(capture, i)); i++) {
		size_t before = probe->told.lines.count;

		warnings_add(&probe->told, "%s", warning);
		if (probe->told.lines.count > before)
			probe->tell(probe->context, "detail in that", warning);
	}
	schedscope_capture_close(capture);
	return rc == 0;
}

/* Returns a process that sleeps until it is killed, or -1. It runs for only an instant after this returns. */
static pid_t start_sleeper(void)
{
	int started[2];

	if (pipe2(started, O_CLOEXEC) < 0)
		return -1;

	pid_t parent = getpid(), child = fork();

	if (child == 0) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		/* A program with file capabilities starts out closed even to its own user. */
		prctl(PR_SET_DUMPABLE, 1);
		close(started[1]);
		while (getppid() == parent)
			pause();
		_exit(0);
	}
	close(started[1]);
	if (child > 0)
		TEMP_FAILURE_RETRY(read(started[0], &(char){ 0 }, 1));
	close(started[0]);
	return child;
}

/* A process that is older than the capture takes the most to unwind, since all about it comes from /proc. */
static void try_stacks(struct feature_probe *probe)
{
	static const char feature[] = "stacks (--stacks)";
	const int32_t sleeper[] = { start_sleeper(), 0 };

	if (*sleeper < 0) {
		probe->tell(
			probe->context, feature,
			"we cannot start a process to try them on; raise 'ulimit -u', or the cgroup's pids.max");
		return;
	}
	try_capture(probe, feature,
		    (struct schedscope_capture_options){ .pids = sleeper,
							 .stacks = 2 * SCHEDSCOPE_STACKS_WAKER - 1,
							 .min_block_ns = SHORTEST_OFFCPU });
	kill(*sleeper, SIGKILL);
	waitpid(*sleeper, NULL, 0);
}

static const char *check_other_processes(void)
{
	if (!kernel_grants(CAP_SYS_PTRACE) ||
	    !(kernel_grants(CAP_DAC_READ_SEARCH) || kernel_grants(CAP_DAC_OVERRIDE)))
		return "we may not look into other users' processes; run it with sudo, or add CAP_SYS_PTRACE and CAP_DAC_READ_SEARCH";
	if (!kernel_grants(CAP_CHECKPOINT_RESTORE) && !kernel_grants(CAP_SYS_ADMIN))
		return "stacks will end at any file that was replaced after it was loaded, as by an upgrade; run it with sudo, or add CAP_CHECKPOINT_RESTORE";
	return NULL;
}

static const char *check_priority(void)
{
	int nice = getpriority(PRIO_PROCESS, 0);

	if (setpriority(PRIO_PROCESS, 0, PRIO_MIN) < 0)
		return "we cannot raise our priority, so overload can cost events; run it with sudo, or add CAP_SYS_NICE";
	setpriority(PRIO_PROCESS, 0, nice);
	return NULL;
}

bool feature_probe_run(bool verbose, feature_probe_listener *tell, void *context)
{
	struct feature_probe probe = { .verbose = verbose, .tell = tell, .context = context };
	/* Only our own events are taken. */
	const int32_t ourselves[] = { getpid(), 0 };
	const char *const events[] = { "signal/signal_generate", NULL };
	bool can_record =
		try_capture(&probe, "recording the scheduler", (struct schedscope_capture_options){ 0 });

	if (can_record) {
		try_capture(&probe, "other tracepoints (-e, --flows)",
			    (struct schedscope_capture_options){ .pids = ourselves, .events = events });
		try_stacks(&probe);
		tell(context, "other users' stacks and instrumented programs", check_other_processes());
		tell(context, "draining under overload", check_priority());
	}
	warnings_release(&probe.told);
	return can_record;
}
