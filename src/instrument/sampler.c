#include "instrument/sampler.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/thread.h"
#include "instrument/host.h"
#include "instrument/library.h"
#include "instrument/profiler.h"

#define SHORTEST_PERIOD (100 * NS_PER_US)

struct sampler {
	struct sampler *next;
	struct schedscope_profiler *profiler;
	pid_t tid;
	uint64_t period;
	_Atomic uint32_t is_stopping;
	pthread_t thread;
	struct counter_group group;
};

static struct sampler *samplers;

static void plot(struct sampler *sampler)
{
	struct schedscope_value values[SCHEDSCOPE_MAX_REGISTERED];
	size_t count = counter_group_measure(&sampler->group, &sampler->group.last, values);
	char name[sizeof(values->name) + 48];

	for (const struct schedscope_value *value = values; value < values + count; value++) {
		if (value->status == SCHEDSCOPE_MISSING)
			continue;
		snprintf(name, sizeof(name), "%.48s%s of thread %d%s", value->name,
			 value->mode == SCHEDSCOPE_MODE_RATE ? "/s" : "", sampler->tid,
			 value->status == SCHEDSCOPE_MULTIPLEXED ? " (multiplexed)" : "");
		schedscope_counter(name, value->value);
	}
}

static void open_counters(struct sampler *sampler)
{
	counter_group_close(&sampler->group, true);
	profiler_copy_batch(sampler->profiler, &sampler->group.batch);
	counter_group_open(&sampler->group, sampler->tid);
}

static void *run(void *argument)
{
	struct sampler *sampler = argument;

	while (host_wait(&sampler->is_stopping, false, sampler->period), !sampler->is_stopping) {
		if (sampler->group.batch.generation == sampler->profiler->generation)
			plot(sampler);
		else
			open_counters(sampler);
	}
	counter_group_close(&sampler->group, true);
	return NULL;
}

/* Unlinks one sampler of that profiler and thread. NULL and 0 match any. */
static struct sampler *take_one(const struct schedscope_profiler *profiler, pid_t tid)
{
	LIBRARY_LOCKED;

	for (struct sampler **link = &samplers, *sampler; (sampler = *link); link = &sampler->next) {
		if ((!profiler || sampler->profiler == profiler) && (!tid || sampler->tid == tid)) {
			*link = sampler->next;
			return sampler;
		}
	}
	return NULL;
}

static void stop(const struct schedscope_profiler *profiler, pid_t tid)
{
	for (struct sampler *sampler; (sampler = take_one(profiler, tid));
	     host_free(sampler, sizeof(*sampler))) {
		sampler->is_stopping = true;
		host_wake(&sampler->is_stopping);
		pthread_join(sampler->thread, NULL);
	}
}

int schedscope_counters_read_every(struct schedscope_profiler *profiler, uint64_t ns,
				   struct schedscope_error *err)
{
	HOST_GUARDED;

	if (ns && ns < SHORTEST_PERIOD)
		return error_set(err, -ERANGE, "the period must be at least 100 us");
	stop(profiler = profiler_or_default(profiler), ns ? gettid() : 0);
	if (!ns)
		return 0;

	struct sampler *sampler = host_alloc(sizeof(*sampler));

	if (!sampler)
		return error_no_memory(err);
	*sampler = (struct sampler){ .profiler = profiler, .tid = gettid(), .period = ns };

	/* The caller opens the counters, so that they count from this call on. */
	open_counters(sampler);

	int rc = thread_start(&sampler->thread, "schedscope-ctr", run, sampler);

	if (rc) {
		counter_group_close(&sampler->group, true);
		host_free(sampler, sizeof(*sampler));
		return error_from_errno(err, rc, "cannot start the thread that reads counters");
	}

	LIBRARY_LOCKED;

	sampler->next = samplers;
	samplers = sampler;
	library_watch_thread();
	return 0;
}

void samplers_reset_after_fork(void)
{
	samplers = NULL;
}

void samplers_stop_of_thread(void)
{
	stop(NULL, gettid());
}

void samplers_stop_all(void)
{
	stop(NULL, 0);
}
