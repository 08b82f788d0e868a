#include "input/trial.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "base/error.h"
#include "base/machine.h"
#include "base/units.h"

/* A damaged size must not make a library take the machine's memory. */
#define MORE_MEMORY (2048 * MIB)
#define BYTES_PER_SECOND MIB

enum {
	LEAST_SECONDS = 5
};

struct shared {
	bool is_finished;
	max_align_t notes[];
};

static void confine(const struct trial *trial)
{
	static const int faults[] = { SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT };
	rlim_t seconds = LEAST_SECONDS + trial->input_size / BYTES_PER_SECOND;
	rlim_t space = (rlim_t)machine_read_number("/proc/self/statm", 0) * (rlim_t)getpagesize() +
		       MORE_MEMORY + 2 * trial->input_size;
	int nowhere = open("/dev/null", O_WRONLY);

	dup2(nowhere, STDOUT_FILENO);
	dup2(nowhere, STDERR_FILENO);
	for (size_t i = 0; i < ARRAY_SIZE(faults); i++)
		signal(faults[i], SIG_DFL);
	prctl(PR_SET_DUMPABLE, 0);
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	setrlimit(RLIMIT_CPU, &(struct rlimit){ seconds, seconds });
	setrlimit(RLIMIT_AS, &(struct rlimit){ space, space });
}

int trial_run(const struct trial *trial, struct schedscope_error *err)
{
	size_t size = sizeof(struct shared) + trial->notes_size;
	struct shared *shared = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	if (shared == MAP_FAILED)
		return error_no_memory(err);

	pid_t child = fork();

	if (child == 0) {
		confine(trial);
		trial->job(trial->context, shared->notes);
		shared->is_finished = true;
		_exit(0);
	}

	int rc = child < 0 ? error_from_errno(err, errno, "cannot be checked, for want of a process") : 0;

	if (rc == 0) {
		TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
		memcpy(trial->notes, shared->notes, trial->notes_size);
		rc = !shared->is_finished;
	}
	munmap(shared, size);
	return rc;
}
