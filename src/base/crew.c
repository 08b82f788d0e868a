#include "base/crew.h"

#include <stdatomic.h>
#include <stdint.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/macros.h"
#include "base/thread.h"

/* Waking a thread takes about this long, so a shorter wait is spent awake. */
#define LONGEST_SPIN (40 * NS_PER_US)

struct helper {
	struct crew *crew;
	pthread_t thread;
};

struct crew {
	crew_task *task;
	void *context;
	atomic_uint unclaimed; /* It has a bit for each task. */
	atomic_uint unfinished;
	atomic_bool is_stopping;
	pthread_mutex_t lock; /* It only keeps wakeups from being lost. */
	pthread_cond_t changed;
	size_t helper_count;
	struct helper helpers[];
};

static bool has_work(const struct crew *crew)
{
	return crew->unclaimed || crew->is_stopping;
}

static bool is_done(const struct crew *crew)
{
	return !crew->unfinished;
}

static void await(struct crew *crew, bool (*is_ready)(const struct crew *crew))
{
	for (uint64_t end = clock_ns(CLOCK_MONOTONIC) + LONGEST_SPIN; clock_ns(CLOCK_MONOTONIC) < end;)
		if (is_ready(crew))
			return;
	pthread_mutex_lock(&crew->lock);
	while (!is_ready(crew))
		pthread_cond_wait(&crew->changed, &crew->lock);
	pthread_mutex_unlock(&crew->lock);
}

static void announce(struct crew *crew)
{
	pthread_mutex_lock(&crew->lock);
	pthread_mutex_unlock(&crew->lock);
	pthread_cond_broadcast(&crew->changed);
}

/* Each thread begins at a task of its own, whose memory is then in its cache from the last time. */
static void work(struct crew *crew, size_t place)
{
	for (unsigned left; (left = crew->unclaimed);) {
		unsigned own = left >> place << place, index = (unsigned)__builtin_ctz(own ? own : left);

		if (!(atomic_fetch_and(&crew->unclaimed, ~(1U << index)) & 1U << index))
			continue;
		crew->task(crew->context, index);
		if (--crew->unfinished == 0 && place)
			announce(crew);
	}
}

static void *help(void *argument)
{
	struct helper *helper = argument;
	struct crew *crew = helper->crew;

	for (await(crew, has_work); !crew->is_stopping; await(crew, has_work))
		work(crew, (size_t)(helper - crew->helpers) + 1);
	return NULL;
}

int crew_start(size_t helpers, const char *name, struct crew **out, struct schedscope_error *err)
{
	struct crew *crew = calloc(1, sizeof(*crew) + helpers * sizeof(struct helper));

	if (!crew)
		return error_no_memory(err);
	pthread_mutex_init(&crew->lock, NULL);
	pthread_cond_init(&crew->changed, NULL);
	for (; crew->helper_count < helpers; crew->helper_count++) {
		struct helper *helper = &crew->helpers[crew->helper_count];

		helper->crew = crew;

		int rc = thread_start(&helper->thread, name, help, helper);

		if (rc) {
			crew_stop(crew);
			return error_from_errno(err, rc, "cannot start the thread %s", name);
		}
	}
	*out = crew;
	return 0;
}

void crew_run(struct crew *crew, crew_task *task, void *context, size_t count)
{
	if (!crew) {
		for (size_t index = 0; index < count; index++)
			task(context, index);
		return;
	}
	crew->task = task;
	crew->context = context;
	crew->unfinished = (unsigned)count;
	crew->unclaimed = (unsigned)((UINT64_C(1) << count) - 1);
	announce(crew);
	work(crew, 0);
	await(crew, is_done);
}

void crew_stop(struct crew *crew)
{
	if (!crew)
		return;
	crew->is_stopping = true;
	announce(crew);
	for (size_t i = 0; i < crew->helper_count; i++)
		pthread_join(crew->helpers[i].thread, NULL);
	free(crew);
}
