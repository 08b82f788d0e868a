/*
 * A recording: a capture feeds a model, and a writer turns that into a trace. The library, `record` and the
 * daemon all run it with the one loop of session_step(), and add their own work as observers and hooks.
 */
#pragma once

#include <poll.h>

#include "capture/capture.h"
#include "direct/direct.h"

enum {
	SESSION_HOOK_LIMIT = 4,
	SESSION_FD_LIMIT = 32
};

/* What a step waits for. Each hook may bring the two times forward. */
struct session_wait {
	uint64_t pause_at; /* A drain stops at exactly this watermark, as soon as it can. */
	int timeout_ms;	   /* It is -1 for no limit. */
};

/* Work that goes with every step. Any function can be NULL. Hooks run in the order in which they were added.
 */
struct session_hook {
	void *context;
	size_t fd_count; /* How many descriptors of its own the hook waits for. */

	/* Fills in `fds`, of which those with a negative descriptor are ignored. */
	void (*before_wait)(void *context, struct session_wait *wait, struct pollfd *fds);

	/* Is called once the model and the writer have reached the new watermark. */
	void (*after_drain)(void *context);

	/* Ends every step, also one that only a hook's descriptor woke and that therefore had no drain. */
	void (*serve)(void *context, const struct pollfd *fds);
};

enum session_phase {
	SESSION_CLOSED,
	SESSION_OPEN,
	SESSION_RECORDING,
	SESSION_ENDED
};

/* A zeroed struct can be closed. It must not move once it is open. */
struct session {
	struct schedscope_capture_options options; /* Its lists were valid only during session_open(). */
	const char *host;			   /* If set, it takes the place of the host's name. */
	enum following following; /* The owner may ask for less than all, before the start. */
	enum session_phase phase;
	struct model model;
	struct capture capture;
	struct machine_info machine; /* As it was at the start. */
	struct sink *sink;	     /* This and the writer are NULL before the start. */
	struct writer *writer;
	struct direct *direct; /* It is NULL if every event goes through the model. */
	int timer_fd;
	uint64_t end; /* When the duration is over, or UINT64_MAX. */
	struct session_hook hooks[SESSION_HOOK_LIMIT];
	size_t hook_count;
	bool filters_only_by_id;
	int32_t last_live_match; /* The task that matched the filter and was last seen alive. */
};

/* Takes a zeroed struct, which must be closed even after a failure. `options` can be NULL. */
int session_open(struct session *session, const struct schedscope_capture_options *options,
		 struct schedscope_error *err);

/* Copies the hook. Add hooks, and the model's observers, between opening and starting. */
void session_add_hook(struct session *session, const struct session_hook *hook);

/* Writes the trace's preamble to `fd`. With SINK_IN_MEMORY, the caller cuts the trace and takes its parts. */
int session_start(struct session *session, int fd, struct schedscope_error *err);

/*
 * Waits for work or a signal, but at most `timeout_ms` unless that is -1, and does the work. Returns 0 while
 * recording, 1 once the duration or the size limit has been reached, or a negative errno value.
 */
int session_step(struct session *session, int timeout_ms, struct schedscope_error *err);

/* Takes steps until one ends the recording or fails, or until `goes_on`, which precedes each, returns false.
 */
int session_run(struct session *session, bool (*goes_on)(void *context), void *context,
		struct schedscope_error *err);

/*
 * Gives the model, and so the trace, the state and the facts of a thread that was asleep at the watermark and
 * still is; with a tid of 0, of every such thread. They are dated at the watermark. Hooks may call this, but
 * observers must not.
 */
int session_take_sleeper(struct session *session, int32_t tid, struct schedscope_error *err);

/* Ends the trace at this moment, unless it has reached a limit, and writes the rest of it. */
int session_stop(struct session *session, struct schedscope_error *err);

/* Like session_stop(), but the model's observers are not told of the spans that are still open. */
int session_stop_events(struct session *session, struct schedscope_error *err);

void session_close(struct session *session);

/* Returns a set of trace_feature. */
uint32_t session_features(const struct session *session);

/* Describes the machine, with its clocks as they are now. */
struct machine_info session_machine(const struct session *session);

bool session_has_filter(const struct session *session);

bool session_filter_matches(const struct session *session, int32_t tid);

/* True once no task can match the filter any more: it names only ids, and they and their descendants have
 * ended. */
bool session_filter_is_exhausted(struct session *session);

/* The model has seen every event up to this time. */
static inline uint64_t session_watermark(const struct session *session)
{
	return session->capture.watermark;
}
