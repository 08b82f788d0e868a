#include "capture/app_janitor.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include "apps/ring_memory.h"
#include "base/clock.h"
#include "base/macros.h"
#include "base/thread.h"

#define STOP_TIMEOUT (500 * NS_PER_MS)

enum {
	MOST_JOBS = 256 /* Each job holds a descriptor. The smallest pipe has room for more. */
};

struct janitor_job {
	int fd;
	uint32_t reader; /* If this is 0, the job only closes the descriptor. */
	uint32_t ring;
};

struct place {
	int fd;
	uint64_t offset;
};

static void punch(void *context, uint64_t start, uint64_t size)
{
	const struct place *place = context;

	fallocate(place->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)(place->offset + start),
		  (off_t)size);
}

static void reclaim(struct janitor_job job)
{
	struct shm_header *header =
		mmap(NULL, sizeof(*header), PROT_READ | PROT_WRITE, MAP_SHARED, job.fd, 0);

	if (header == MAP_FAILED)
		return;

	uint32_t count = header->ring_count;

	for (uint32_t i = 0; i < MIN(count, SHM_RINGS); i++)
		if (job.ring == i || job.ring == JANITOR_ALL_RINGS)
			ring_reclaim(header, &header->rings[i], job.reader, punch,
				     &(struct place){ job.fd, header->rings[i].offset & (INT64_MAX / 2) });
	munmap(header, sizeof(*header));
}

static void *run(void *argument)
{
	SCOPED(close) int jobs = (int)(intptr_t)argument;

	for (struct janitor_job job; read(jobs, &job, sizeof(job)) == sizeof(job); close(job.fd))
		if (job.reader)
			reclaim(job);
	return NULL;
}

int app_janitor_start(struct app_janitor *janitor)
{
	int ends[2];

	if (pipe2(ends, O_CLOEXEC) < 0)
		return errno;
	fcntl(ends[1], F_SETFL, O_NONBLOCK);

	int rc = thread_start(&janitor->thread, "schedscope-mem", run, (void *)(intptr_t)ends[0]);

	janitor->jobs = ends[1];
	if (rc) {
		close(ends[0]);
		close(ends[1]);
	}
	return rc;
}

bool app_janitor_has_room(const struct app_janitor *janitor)
{
	int bytes;

	return ioctl(janitor->jobs, FIONREAD, &bytes) == 0 &&
	       (size_t)bytes < MOST_JOBS * sizeof(struct janitor_job);
}

static void submit(const struct app_janitor *janitor, struct janitor_job job)
{
	if (job.fd >= 0 && write(janitor->jobs, &job, sizeof(job)) < 0)
		close(job.fd);
}

void app_janitor_reclaim(const struct app_janitor *janitor, int fd, uint32_t reader, uint32_t ring)
{
	if (app_janitor_has_room(janitor))
		submit(janitor, (struct janitor_job){ fcntl(fd, F_DUPFD_CLOEXEC, 0), reader, ring });
}

void app_janitor_close(const struct app_janitor *janitor, int fd)
{
	submit(janitor, (struct janitor_job){ .fd = fd });
}

/* A forked child may hold the pipe open, so the thread is told to end by a message that is too short. */
void app_janitor_stop(struct app_janitor *janitor)
{
	struct timespec due = clock_timespec(clock_ns(CLOCK_MONOTONIC) + STOP_TIMEOUT);
	bool is_told = write(janitor->jobs, "", 1) == 1;

	close(janitor->jobs);
	if (!is_told || pthread_clockjoin_np(janitor->thread, NULL, CLOCK_MONOTONIC, &due) != 0)
		pthread_detach(janitor->thread);
}
