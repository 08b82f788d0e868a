/* The library's public functions, each a thin face on a session. */
#include <schedscope/capture.h>

#include <string.h>

#include "base/error.h"
#include "session/stats.h"

struct schedscope_capture {
	struct session session;
};

DEFINE_SCOPED(struct schedscope_capture, schedscope_capture_close)

int schedscope_capture_open(const struct schedscope_capture_options *options, struct schedscope_capture **out,
			    struct schedscope_error *err)
{
	SCOPED(schedscope_capture_close) struct schedscope_capture *capture = calloc(1, sizeof(*capture));

	if (!capture)
		return error_no_memory(err);

	capture->session.following = FOLLOW_NOTHING;

	int rc = session_open(&capture->session, options, err);

	if (rc == 0)
		*out = MOVE(capture);
	return rc;
}

int schedscope_capture_start(struct schedscope_capture *capture, int fd, struct schedscope_error *err)
{
	return session_start(&capture->session, fd, err);
}

int schedscope_capture_poll(struct schedscope_capture *capture, int timeout_ms, struct schedscope_error *err)
{
	return session_step(&capture->session, timeout_ms, err);
}

int schedscope_capture_stop(struct schedscope_capture *capture, struct schedscope_error *err)
{
	return session_stop(&capture->session, err);
}

/* Both structs start with their size. The caller's can be from another version of the header, and keeps its
 * own. */
static int copy_out(void *out, const void *ours, size_t our_size)
{
	uint64_t *size_field = out, size = *size_field;

	if (size < sizeof(size))
		return -EINVAL;
	memset(out, 0, size);
	memcpy(out, ours, MIN(size, our_size));
	*size_field = size;
	return 0;
}

int schedscope_capture_get_stats(const struct schedscope_capture *capture,
				 struct schedscope_capture_stats *out)
{
	struct schedscope_capture_stats stats = session_stats(&capture->session);

	return copy_out(out, &stats, sizeof(stats));
}

int schedscope_capture_get_event_stats(const struct schedscope_capture *capture, size_t index,
				       struct schedscope_capture_event_stats *out)
{
	const struct tracepoint_set *set = &capture->session.capture.tracepoints;

	if (index >= set->count)
		return -ENOENT;

	const struct selected_tracepoint *event = &set->events[index];
	struct schedscope_capture_event_stats stats = { .name = event->path,
							.lost = event->reported,
							.truncated = event->truncated };

	return copy_out(out, &stats, sizeof(stats));
}

const char *schedscope_capture_warning(const struct schedscope_capture *capture, size_t index)
{
	return warnings_at(&capture->session.capture.warnings, index);
}

void schedscope_capture_close(struct schedscope_capture *capture)
{
	if (capture)
		session_close(&capture->session);
	free(capture);
}
