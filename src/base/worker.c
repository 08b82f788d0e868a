#include "base/worker.h"

#include "base/error.h"
#include "base/thread.h"

static void push(struct job_queue *queue, struct job *job)
{
	job->next = NULL;
	*(queue->first ? &queue->last->next : &queue->first) = job;
	queue->last = job;
}

static struct job *pop(struct job_queue *queue)
{
	struct job *job = queue->first;

	if (job)
		queue->first = job->next;
	return job;
}

static void *run(void *argument)
{
	struct worker *worker = argument;

	pthread_mutex_lock(&worker->lock);
	while (worker->waiting.first || !worker->stopping) {
		struct job *job = pop(&worker->waiting);

		if (!job) {
			pthread_cond_wait(&worker->changed, &worker->lock);
			continue;
		}
		pthread_mutex_unlock(&worker->lock);
		job->run(job);
		pthread_mutex_lock(&worker->lock);
		worker->backlog -= job->bytes;
		push(&worker->done, job);
		pthread_cond_broadcast(&worker->changed);
	}
	pthread_mutex_unlock(&worker->lock);
	return NULL;
}

int worker_start(struct worker *worker, const char *name, struct schedscope_error *err)
{
	*worker = (struct worker){ .lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER };

	int rc = thread_start(&worker->thread, name, run, worker);

	worker->is_running = rc == 0;
	return rc ? error_from_errno(err, rc, "cannot start the thread %s", name) : 0;
}

void worker_submit(struct worker *worker, struct job *job)
{
	pthread_mutex_lock(&worker->lock);
	push(&worker->waiting, job);
	worker->backlog += job->bytes;
	pthread_mutex_unlock(&worker->lock);
	pthread_cond_broadcast(&worker->changed);
}

uint64_t worker_backlog(struct worker *worker)
{
	pthread_mutex_lock(&worker->lock);

	uint64_t backlog = worker->backlog;

	pthread_mutex_unlock(&worker->lock);
	return backlog;
}

void worker_await_backlog(struct worker *worker, uint64_t bytes)
{
	pthread_mutex_lock(&worker->lock);
	while (worker->backlog > bytes)
		pthread_cond_wait(&worker->changed, &worker->lock);
	pthread_mutex_unlock(&worker->lock);
}

struct job *worker_take_done(struct worker *worker)
{
	pthread_mutex_lock(&worker->lock);

	struct job *job = pop(&worker->done);

	pthread_mutex_unlock(&worker->lock);
	return job;
}

void worker_stop(struct worker *worker)
{
	if (!worker->is_running)
		return;
	pthread_mutex_lock(&worker->lock);
	worker->stopping = true;
	pthread_mutex_unlock(&worker->lock);
	pthread_cond_broadcast(&worker->changed);
	pthread_join(worker->thread, NULL);
	worker->is_running = false;
}
