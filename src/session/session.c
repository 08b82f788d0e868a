#include "session/session.h"

#include <assert.h>
#include <sys/epoll.h>
#include <sys/timerfd.h>

#include "base/error.h"
#include "base/machine.h"
#include "base/units.h"
#include "capture/sleepers.h"
#include "codec/deflate.h"
#include "session/options.h"

#define DRAIN_PERIOD (250 * NS_PER_MS)
#define SHORTEST_PAUSE (200 * NS_PER_US)
/* A backlog of one ring stops tracepoints. The rest is room for the drain that made it, once encoded. */
#define QUEUE_PER_TRACEPOINT_RING 4

/* A step waits for these descriptors, and then for those of the hooks. */
enum {
	FD_CAPTURE,
	FD_TIMER,
	FD_FIRST_OF_HOOKS
};

#define FOR_EACH_HOOK(hook, session)                                                                         \
	for (const struct session_hook *hook = (session)->hooks;                                             \
	     hook < (session)->hooks + (session)->hook_count; hook++)

int session_open(struct session *session, const struct schedscope_capture_options *options,
		 struct schedscope_error *err)
{
	session->phase = SESSION_OPEN;
	session->timer_fd = -1;

	int rc = options_import(&session->options, options, err);

	if (rc < 0 || (rc = capture_open(&session->capture, &session->model, &session->options, err)) < 0)
		return rc;
	session->filters_only_by_id = task_filter_has_only_ids(&session->options);
	session->timer_fd = timerfd_create(CLOCK_BOOTTIME, TFD_CLOEXEC | TFD_NONBLOCK);
	if (session->timer_fd < 0)
		return kernel_explain_refusal(error_code(errno), "wait for events", err);
	return 0;
}

void session_add_hook(struct session *session, const struct session_hook *hook)
{
	size_t fd_count = hook->fd_count;

	FOR_EACH_HOOK(other, session)
		fd_count += other->fd_count;
	assert(session->hook_count < SESSION_HOOK_LIMIT && fd_count <= SESSION_FD_LIMIT);
	session->hooks[session->hook_count++] = *hook;
}

static void schedule_drain(const struct session *session)
{
	uint64_t now = capture_now(&session->capture), wanted = capture_next_due(&session->capture, now);
	uint64_t usual = session->end < now + DRAIN_PERIOD ? session->end + NS_PER_MS : now + DRAIN_PERIOD;
	uint64_t due = MAX(MIN(usual, wanted), now + SHORTEST_PAUSE);
	struct itimerspec timer = { .it_value = clock_timespec(due - now) };

	timerfd_settime(session->timer_fd, 0, &timer, NULL);
}

static int open_writer(struct session *session, int fd, struct schedscope_error *err)
{
	const struct schedscope_capture_options *options = &session->options;
	struct sink_options sink_options = {
		.compressor = options->flags & SCHEDSCOPE_CAPTURE_NO_COMPRESS ? NULL : &deflate_compressor,
		.extra_queue = QUEUE_PER_TRACEPOINT_RING * session->capture.programs.tracepoint_ring.size,
	};
	struct writer_options writer_options = {
		.size_limit = options->size_limit,
		.in_parts = fd == SINK_IN_MEMORY,
		.flows = options->flags & SCHEDSCOPE_CAPTURE_FLOWS,
	};
	int rc = sink_open(fd, sink_options, &session->sink, err);

	if (rc < 0)
		return rc;
	session->writer = writer_new(&session->model, session->sink, writer_options);
	return session->writer ? 0 : error_no_memory(err);
}

static int begin_trace(struct session *session, int fd, struct schedscope_error *err)
{
	int rc = open_writer(session, fd, err);

	if (rc < 0)
		return rc;
	session->machine = session_machine(session);
	if ((rc = capture_start(&session->capture, err)) < 0)
		return rc;
	writer_begin(session->writer, &session->machine, session_watermark(session));
	sink_sync(session->sink);
	rc = writer_status(session->writer, err);
	if (rc == 0 && writer_stats(session->writer).full)
		return error_set(
			err, -EFBIG,
			"the list of this machine's tasks takes %s, which leaves no room for events; "
			"raise the size limit",
			units_size(sink_bytes_written(session->sink)).text);
	return rc;
}

/* Each of these needs the states of all threads, or the size of the trace, at every event. */
static bool needs_every_event(const struct session *session, int fd)
{
	return session->following == FOLLOW_ALL || fd == SINK_IN_MEMORY || session->options.size_limit ||
	       session->options.flags & (SCHEDSCOPE_CAPTURE_FLOWS | SCHEDSCOPE_CAPTURE_HIDE_OTHERS) ||
	       session->options.stacks > SCHEDSCOPE_STACKS_CPU;
}

static int open_direct_path(struct session *session, struct schedscope_error *err)
{
	struct capture *capture = &session->capture;
	uint32_t helpers = capture->programs.groups.count - 1;
	int rc = helpers ? crew_start(helpers, "schedscope-grp", &capture->crew, err) : 0;

	if (rc < 0)
		return rc;
	session->direct =
		direct_new((struct direct_parts){ &capture->streams, &session->model, session->writer,
						  session->sink, capture->crew, session->following },
			   session_watermark(session));
	if (!session->direct)
		return error_no_memory(err);
	capture->shortcut = (struct shortcut){ session->direct, direct_release, direct_settle };
	return 0;
}

int session_start(struct session *session, int fd, struct schedscope_error *err)
{
	if (session->phase != SESSION_OPEN)
		return error_set(err, -EALREADY, "a capture starts only once; open another");

	int rc = begin_trace(session, fd, err);

	if (rc == 0 && !needs_every_event(session, fd))
		rc = open_direct_path(session, err);
	if (rc < 0) {
		programs_detach(&session->capture.programs);
		session->phase = SESSION_ENDED;
		return rc;
	}
	if (!session->options.duration_ns ||
	    __builtin_add_overflow(session_watermark(session), session->options.duration_ns, &session->end))
		session->end = UINT64_MAX;
	session->phase = SESSION_RECORDING;
	schedule_drain(session);
	return 0;
}

static int not_recording(struct schedscope_error *err)
{
	return error_set(err, -EINVAL,
			 "the capture is not recording: it was never started, or has been stopped");
}

static void pause_at(struct session *session, uint64_t time)
{
	if (time == session->capture.pause_at)
		return;
	session->capture.pause_at = time;
	if (time < capture_now(&session->capture) + DRAIN_PERIOD)
		schedule_drain(session);
}

/* Returns false if only the descriptors of hooks are ready, which needs no drain. */
static bool await_work(struct session *session, struct pollfd *fds, int timeout_ms)
{
	struct session_wait wait = { .pause_at = UINT64_MAX, .timeout_ms = timeout_ms };
	struct epoll_event wakeups[2 * SOURCE_LIMIT];
	size_t count = FD_FIRST_OF_HOOKS;

	fds[FD_CAPTURE] = (struct pollfd){ .fd = session->capture.epoll_fd, .events = POLLIN };
	fds[FD_TIMER] = (struct pollfd){ .fd = session->timer_fd, .events = POLLIN };
	FOR_EACH_HOOK(hook, session) {
		if (hook->before_wait)
			hook->before_wait(hook->context, &wait, fds + count);
		count += hook->fd_count;
	}
	pause_at(session, wait.pause_at);
	if (poll(fds, count, wait.timeout_ms) > 0 && !fds[FD_CAPTURE].revents && !fds[FD_TIMER].revents)
		return false;
	/* A drain serves every source, so the wakeups are only cleared. Setting the timer will clear that. */
	if (fds[FD_CAPTURE].revents)
		epoll_wait(session->capture.epoll_fd, wakeups, ARRAY_SIZE(wakeups), 0);
	return true;
}

static int drain(struct session *session, struct schedscope_error *err)
{
	struct capture *capture = &session->capture;

	capture->output_is_behind =
		sink_backlog(session->sink) > MAX(capture->programs.tracepoint_ring.size, MIB);

	int rc = capture_drain(capture, session->end, err);

	schedule_drain(session);
	if (rc < 0)
		return rc;
	writer_advance(session->writer, capture->watermark);
	if ((rc = writer_status(session->writer, err)) < 0)
		return rc;
	FOR_EACH_HOOK(hook, session)
		if (hook->after_drain)
			hook->after_drain(hook->context);
	return session->model.out_of_memory ? error_no_memory(err) : 0;
}

static void serve_hooks(const struct session *session, const struct pollfd *fds)
{
	FOR_EACH_HOOK(hook, session) {
		if (hook->serve)
			hook->serve(hook->context, fds);
		fds += hook->fd_count;
	}
}

int session_step(struct session *session, int timeout_ms, struct schedscope_error *err)
{
	struct pollfd fds[FD_FIRST_OF_HOOKS + SESSION_FD_LIMIT];

	if (session->phase != SESSION_RECORDING)
		return not_recording(err);

	int rc = await_work(session, fds, timeout_ms) ? drain(session, err) : 0;

	if (rc < 0)
		return rc;
	serve_hooks(session, fds + FD_FIRST_OF_HOOKS);
	return session_watermark(session) >= session->end || writer_stats(session->writer).full;
}

int session_run(struct session *session, bool (*goes_on)(void *context), void *context,
		struct schedscope_error *err)
{
	int rc = 0;

	while (rc == 0 && goes_on(context))
		rc = session_step(session, -1, err);
	return MIN(rc, 0);
}

int session_take_sleeper(struct session *session, int32_t tid, struct schedscope_error *err)
{
	if (session->phase != SESSION_RECORDING)
		return not_recording(err);
	return sleepers_take_now(&session->capture, tid, err);
}

int session_stop_events(struct session *session, struct schedscope_error *err)
{
	if (session->phase != SESSION_RECORDING)
		return not_recording(err);
	session->phase = SESSION_ENDED;

	uint64_t now = capture_now(&session->capture);
	int rc = capture_stop(&session->capture, MIN(now, session->end), err);

	writer_finish(session->writer, session_watermark(session));
	return rc < 0 ? rc : writer_status(session->writer, err);
}

int session_stop(struct session *session, struct schedscope_error *err)
{
	bool was_recording = session->phase == SESSION_RECORDING;
	int rc = session_stop_events(session, err);

	if (was_recording)
		model_finish(&session->model, session_watermark(session));
	return rc;
}

void session_close(struct session *session)
{
	if (session->phase == SESSION_CLOSED)
		return;
	session->phase = SESSION_CLOSED;
	direct_free(session->direct);
	crew_stop(session->capture.crew);
	capture_close(&session->capture);
	writer_free(session->writer);
	sink_close(session->sink);
	model_release(&session->model);
	close_scoped(&session->timer_fd);
}

uint32_t session_features(const struct session *session)
{
	uint64_t flags = session->options.flags;

	return session->capture.programs.support.features | session->options.stacks * FEATURE_CPU_STACKS |
	       (flags & SCHEDSCOPE_CAPTURE_FLOWS ? FEATURE_FLOWS : 0) |
	       (flags & SCHEDSCOPE_CAPTURE_HIDE_OTHERS ? FEATURE_OTHERS_HIDDEN : 0);
}

struct machine_info session_machine(const struct session *session)
{
	struct machine_info machine = { .features = session_features(session), .recorder_pid = getpid() };
	const char *host = session->host ? session->host : programs_host_name(&session->capture.programs);

	machine_describe(&machine);
	if (*host)
		snprintf(machine.name, sizeof(machine.name), "%s", host);
	return machine;
}

bool session_has_filter(const struct session *session)
{
	return session->capture.programs.task_marks.bytes;
}

bool session_filter_matches(const struct session *session, int32_t tid)
{
	return programs_filter_matches(&session->capture.programs, tid);
}

static bool is_live_match(const struct session *session, const struct task *task)
{
	return task && !task->freed && task->state != STATE_DEAD &&
	       !(task->exited && task->state == STATE_UNKNOWN) && session_filter_matches(session, task->tid);
}

bool session_filter_is_exhausted(struct session *session)
{
	const struct task *task;

	if (!session->filters_only_by_id ||
	    is_live_match(session, model_find_task(&session->model, session->last_live_match)))
		return false;
	MAP_FOR_EACH(&session->model.tasks.by_tid, task) {
		if (is_live_match(session, task)) {
			session->last_live_match = task->tid;
			return false;
		}
	}
	return true;
}
