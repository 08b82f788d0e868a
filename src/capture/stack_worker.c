#include "capture/stack_worker.h"

#include <stdatomic.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/random.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/machine.h"
#include "base/thread.h"
#include "capture/offcpu_stamps.h"
#include "capture/stack_decoder.h"

/* A handler takes its time before it sends anything. */
#define SETTLE_TIME NS_PER_MS
/* Events wait this long for stacks. Later ones keep their own time, but a block's may be dropped. */
#define LONGEST_LAG (3 * NS_PER_S)
#define ROUND_PERIOD (100 * NS_PER_MS)
/* At the end, files and processes that are slow to answer get this long in all. */
#define LONGEST_FINISH (15 * NS_PER_S)
#define REVIVE_PERIOD (900 * NS_PER_MS)
/* Programs that start wake us at once, so that we get their files. This takes several in one go. */
#define SIDEBAND_PAUSE (4 * NS_PER_MS)

/* What an epoll event is for. The sidebands have 0. */
enum {
	WAKE_FOR_ROUND = 1
};

struct stack_worker {
	struct programs *programs;
	int wake_fd;
	pthread_t thread;
	bool is_running;
	uint64_t last_asked;
	uint64_t collected_until;
	uint64_t reported_losses;
	int32_t *first_pids;
	size_t first_pid_count;
	_Atomic bool finishing;
	_Atomic bool wants_last_pass;

	/* The thread's own. */
	struct samplers samplers;
	struct stack_decoder decoder;
	uint64_t last_revival;
	uint64_t last_aging;

	pthread_mutex_t lock; /* Guards the rest. */
	struct event *ready;
	size_t ready_count;
	size_t ready_capacity;
	uint64_t complete_until;
	bool out_of_memory;
};

DEFINE_SCOPED(struct stack_worker, stack_worker_close)

static void hand_over(struct stack_worker *stack_worker, uint64_t complete_until)
{
	struct stack_decoder *decoder = &stack_worker->decoder;

	pthread_mutex_lock(&stack_worker->lock);
	if (ARRAY_RESERVE(stack_worker->ready, stack_worker->ready_capacity,
			  stack_worker->ready_count + decoder->count)) {
		for (size_t i = 0; i < decoder->count; i++)
			stack_worker->ready[stack_worker->ready_count++] = decoder->events[i];
		decoder->count = 0;
	}
	stack_worker->complete_until = MAX(stack_worker->complete_until, complete_until);
	stack_worker->out_of_memory |= decoder->out_of_memory || decoder->count;
	pthread_mutex_unlock(&stack_worker->lock);
}

static void run_round(struct stack_worker *stack_worker)
{
	struct address_spaces *spaces = &stack_worker->decoder.unwinder.spaces;
	uint64_t horizon = clock_kernel_ns(stack_worker->samplers.clock_offset) - SETTLE_TIME;

	library_gc(&spaces->dso_cache, horizon);
	samplers_read_changes(&stack_worker->samplers, spaces);
	if (horizon > stack_worker->last_revival + REVIVE_PERIOD) {
		stack_worker->last_revival = horizon;
		samplers_revive(&stack_worker->samplers, spaces, horizon);
	}
	if (horizon > stack_worker->last_aging + OFFCPU_AGING_PERIOD &&
	    offcpu_stamps_age(stack_worker->programs, horizon))
		stack_worker->last_aging = horizon;
	if (!ring_consume(&stack_worker->programs->stack_ring, stack_decoder_take, &stack_worker->decoder))
		return;
	horizon = stack_decoder_expire(&stack_worker->decoder, horizon) - 1;
	address_spaces_advance(spaces, horizon);
	hand_over(stack_worker, horizon);
}

/* A thread that wakes meanwhile sends its stack the usual way, so the ring comes before and after. */
static void run_last_pass(struct stack_worker *stack_worker)
{
	int fd = stack_worker->wants_last_pass ? programs_open_last_pass(stack_worker->programs) : -ENOENT;
	SCOPED(fclose) FILE *records = fd < 0 ? NULL : fdopen(fd, "r");
	struct stack_record record;

	run_round(stack_worker);
	while (records && !feof(records)) {
		if (fread(&record, sizeof(record), 1, records) == 1)
			stack_decoder_take_unfinished(&stack_worker->decoder, &record);
		else if (errno == EAGAIN && ferror(records))
			clearerr(records);
		else
			break;
	}
	ledger_add(stack_worker->decoder.unwinder.spaces.dso_cache.calls.ledger, LEFT_OUT_LAST_PASSES,
		   fd != -ENOENT && (!records || ferror(records)));
	run_round(stack_worker);
	stack_decoder_expire(&stack_worker->decoder, UINT64_MAX);
	hand_over(stack_worker, UINT64_MAX);
}

static void *run(void *argument)
{
	struct stack_worker *stack_worker = argument;
	struct address_spaces *spaces = &stack_worker->decoder.unwinder.spaces;

	library_gc(&spaces->dso_cache, clock_kernel_ns(stack_worker->samplers.clock_offset));
	for (size_t i = 0; i < stack_worker->first_pid_count && !stack_worker->finishing; i++) {
		address_spaces_get(spaces, stack_worker->first_pids[i], stack_worker->first_pids[i]);
		samplers_read_changes(&stack_worker->samplers, spaces);
	}
	while (!stack_worker->finishing) {
		struct epoll_event ready[16];
		int count = epoll_wait(stack_worker->samplers.epoll_fd, ready, ARRAY_SIZE(ready), -1);
		bool wants_round = false;

		for (int i = 0; i < count; i++)
			wants_round |= ready[i].data.u64 == WAKE_FOR_ROUND;
		if (wants_round) {
			run_round(stack_worker);
		} else {
			samplers_read_changes(&stack_worker->samplers, spaces);
			clock_sleep(SIDEBAND_PAUSE);
		}
	}
	run_last_pass(stack_worker);
	return NULL;
}

/* Inside a pid namespace we cannot look a task's marks up, so only a stack shows that it is chosen. */
static bool is_chosen(const void *context, int32_t local_tid)
{
	const struct programs *programs = context;

	return programs->in_pid_namespace ? !programs->task_marks.bytes : programs_chose(programs, local_tid);
}

static int watch(const struct stack_worker *stack_worker, int fd)
{
	return epoll_ctl(stack_worker->samplers.epoll_fd, EPOLL_CTL_ADD, fd,
			 &(struct epoll_event){ .events = EPOLLIN | EPOLLET, .data.u64 = WAKE_FOR_ROUND });
}

int stack_worker_open(struct programs *programs, const struct symbols *kernel, uint32_t frequency,
		      uint64_t clock_offset, struct stack_worker **out, struct schedscope_error *err)
{
	SCOPED(stack_worker_close) struct stack_worker *stack_worker = calloc(1, sizeof(*stack_worker));

	if (!stack_worker)
		return error_no_memory(err);
	pthread_mutex_init(&stack_worker->lock, NULL);
	stack_worker->programs = programs;
	stack_worker->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	stack_worker->samplers = (struct samplers){
		.cpus = programs->cpus,
		.frequency = frequency,
		.program_fd = programs_sampler_fd(programs),
		.epoll_fd = epoll_create1(EPOLL_CLOEXEC),
		.clock_offset = clock_offset,
		.is_chosen = is_chosen,
		.context = programs,
	};

	struct address_spaces *spaces = &stack_worker->decoder.unwinder.spaces;

	spaces->note_changes = samplers_read_changes;
	spaces->context = &stack_worker->samplers;
	spaces->dso_cache.clock_offset = clock_offset;
	if (getrandom(&spaces->dso_cache.seed, sizeof(spaces->dso_cache.seed), GRND_NONBLOCK) < 0)
		spaces->dso_cache.seed = clock_ns(CLOCK_REALTIME) ^ (uintptr_t)stack_worker;
	stack_worker->last_aging = clock_kernel_ns(clock_offset);
	stack_worker->decoder.samplers = &stack_worker->samplers;
	stack_worker->decoder.unwinder.kernel = kernel;
	stack_worker->decoder.unwinder.kernel_frame_limit =
		(size_t)machine_read_number("/proc/sys/kernel/perf_event_max_stack", KERNEL_FRAME_LIMIT);
	stack_worker->decoder.sample_ns = NS_PER_S / frequency;
	if (stack_worker->wake_fd < 0 || stack_worker->samplers.epoll_fd < 0 ||
	    watch(stack_worker, stack_worker->wake_fd) < 0 ||
	    watch(stack_worker, programs->stack_ring_fd) < 0)
		return kernel_explain_refusal(error_code(errno), "wait for stacks", err);

	int rc = samplers_open(&stack_worker->samplers, err);

	if (rc == 0)
		*out = MOVE(stack_worker);
	return rc;
}

int stack_worker_start(struct stack_worker *stack_worker, struct model *model, struct schedscope_error *err)
{
	const struct task *task;

	stack_worker->decoder.unwinder.spaces.dso_cache.calls.ledger = &model->ledger;
	stack_worker->first_pids = calloc(model->tasks.by_tid.count + 1, sizeof(*stack_worker->first_pids));
	if (!stack_worker->first_pids)
		return error_no_memory(err);
	MAP_FOR_EACH(&model->tasks.by_tid, task)
		if (task->tid == task->pid && !task->traits.is_kthread &&
		    programs_chose(stack_worker->programs, task->tid))
			stack_worker->first_pids[stack_worker->first_pid_count++] =
				model->in_pid_namespace ? task->ids.local : task->tid;

	int rc = thread_start(&stack_worker->thread, "schedscope-stk", run, stack_worker);

	stack_worker->is_running = rc == 0;
	return rc ? error_from_errno(err, rc, "cannot start the thread that unwinds stacks") : 0;
}

/* Returns whether the event belongs in a trace that ends then. */
static bool fit_to_end(struct event *event, uint64_t end)
{
	if (event->time <= end)
		return true;
	event->time = end;
	event->stack->unfinished = true;
	return event->stack->kind == STACK_OFF_CPU;
}

/* The other thread can be preempted while it holds the lock. Its stacks then wait for the next drain. */
static void take_ready(struct stack_worker *stack_worker, struct sorter *sorter, size_t lane, uint64_t end)
{
	if (pthread_mutex_trylock(&stack_worker->lock) != 0)
		return;
	for (struct event *event = stack_worker->ready;
	     event < stack_worker->ready + stack_worker->ready_count; event++) {
		if (fit_to_end(event, end))
			sorter_push(sorter, lane, event);
		else
			event_release(event);
	}
	stack_worker->ready_count = 0;
	sorter->out_of_memory |= stack_worker->out_of_memory;
	stack_worker->collected_until = stack_worker->complete_until;
	pthread_mutex_unlock(&stack_worker->lock);
}

uint64_t stack_worker_collect(struct stack_worker *stack_worker, struct sorter *sorter, size_t lane,
			      uint64_t now, uint64_t end)
{
	uint64_t lost = programs_lost_stacks(stack_worker->programs);

	take_ready(stack_worker, sorter, lane, end);
	if (lost > stack_worker->reported_losses)
		sorter_push(sorter, lane,
			    &(struct event){ .time = MIN(now, end),
					     .kind = EVENT_STACK_LOSS,
					     .loss.events = lost - stack_worker->reported_losses });
	stack_worker->reported_losses = lost;
	if (now > stack_worker->last_asked + ROUND_PERIOD || now > end) {
		stack_worker->last_asked = now;
		eventfd_write(stack_worker->wake_fd, 1);
	}
	return MAX(stack_worker->collected_until, now - MIN(now, LONGEST_LAG));
}

void stack_worker_hurry(struct stack_worker *stack_worker)
{
	stack_worker->last_asked = 0;
}

static void stop(struct stack_worker *stack_worker, bool with_last_pass)
{
	if (!stack_worker->is_running)
		return;
	stack_worker->wants_last_pass = with_last_pass;
	stack_worker->decoder.unwinder.spaces.dso_cache.calls.deadline =
		clock_ns(CLOCK_MONOTONIC) + (with_last_pass ? LONGEST_FINISH : 0);
	stack_worker->finishing = true;
	eventfd_write(stack_worker->wake_fd, 1);
	pthread_join(stack_worker->thread, NULL);
	stack_worker->is_running = false;
}

void stack_worker_finish(struct stack_worker *stack_worker)
{
	stop(stack_worker, true);
	samplers_close(&stack_worker->samplers);
}

void stack_worker_close(struct stack_worker *stack_worker)
{
	if (!stack_worker)
		return;
	stop(stack_worker, false);
	samplers_close(&stack_worker->samplers);
	close_scoped(&stack_worker->samplers.epoll_fd);
	close_scoped(&stack_worker->wake_fd);
	stack_decoder_release(&stack_worker->decoder);
	for (size_t i = 0; i < stack_worker->ready_count; i++)
		event_release(&stack_worker->ready[i]);
	free(stack_worker->ready);
	free(stack_worker->first_pids);
	free(stack_worker);
}
