#include "daemon/http_shared.h"

#include <errno.h>
#include <poll.h>
#include <string.h>

#include "base/clock.h"

struct board *board_new(const struct cgroup_figures *cgroups, uint32_t features)
{
	struct board *board = calloc(1, sizeof(*board));

	if (!board || !(board->cgroups = calloc(cgroups->limit + 1, sizeof(*board->cgroups)))) {
		free(board);
		return NULL;
	}
	board->features = features;
	pthread_mutex_init(&board->lock, NULL);
	pthread_cond_init(&board->changed, NULL);
	return board;
}

static void serve_order(struct board *board, size_t index, const struct schedscope_capture *capture)
{
	struct order *order = &board->orders[index];
	struct live_profile *profile = &board->profiles[index];

	if (order->phase == ORDER_PLACED) {
		live_profile_begin(profile, capture, order->kind);
		board->due[index] = profile->from + order->ns;
		order->phase = ORDER_TAKEN;
	} else if (order->phase == ORDER_WITHDRAWN) {
		profile_export_free(MOVE(profile->export));
		order->phase = ORDER_NONE;
	} else if (order->phase == ORDER_TAKEN && capture_watermark(capture) >= board->due[index]) {
		order->result = live_profile_end(profile, capture);
		order->phase = ORDER_READY;
		pthread_cond_broadcast(&board->changed);
	}
}

uint64_t board_update(struct board *board, const struct schedscope_capture *capture,
		      const struct status *status, const struct cgroup_figures *cgroups)
{
	uint64_t due = UINT64_MAX;

	if (capture_watermark(capture) > board->last_watermark)
		board->last_progress = clock_ns(CLOCK_MONOTONIC);
	board->last_watermark = capture_watermark(capture);
	if (pthread_mutex_trylock(&board->lock) == 0) {
		board->status = *status;
		board->cgroup_count = cgroups->count;
		memcpy(board->cgroups, cgroups->series, cgroups->count * sizeof(*board->cgroups));
		for (size_t i = 0; i < PROFILES_AT_ONCE; i++)
			serve_order(board, i, capture);
		pthread_mutex_unlock(&board->lock);
	}
	for (size_t i = 0; i < PROFILES_AT_ONCE; i++)
		if (board->profiles[i].export && board->due[i] > board->last_watermark)
			due = MIN(due, board->due[i]);
	return due;
}

void board_note_stack(struct board *board, const struct model *model, const struct event *event,
		      const struct task *task)
{
	for (size_t i = 0; i < PROFILES_AT_ONCE; i++)
		live_profile_note(&board->profiles[i], model, event, task);
}

void board_refuse_orders(struct board *board)
{
	pthread_mutex_lock(&board->lock);
	board->closing = true;
	pthread_cond_broadcast(&board->changed);
	pthread_mutex_unlock(&board->lock);
}

bool board_write_metrics(struct board *board, FILE *out)
{
	pthread_mutex_lock(&board->lock);

	struct status status = board->status;
	size_t count = board->cgroup_count;
	SCOPED(free) struct cgroup_series *cgroups = malloc(count * sizeof(*cgroups));

	if (cgroups)
		memcpy(cgroups, board->cgroups, count * sizeof(*cgroups));
	pthread_mutex_unlock(&board->lock);
	if (cgroups)
		status_write_metrics(&status, cgroups, count, out);
	return cgroups;
}

static bool has_left(int fd)
{
	return poll(&(struct pollfd){ .fd = fd, .events = POLLRDHUP }, 1, 0) > 0;
}

static int await_order(struct board *board, struct order *order, int client_fd, struct profile_export **out)
{
	while (order->phase != ORDER_READY) {
		struct timespec next_look = clock_timespec(clock_ns(CLOCK_MONOTONIC) + NS_PER_S);

		if (board->closing || has_left(client_fd)) {
			order->phase = ORDER_WITHDRAWN;
			return -ECANCELED;
		}
		pthread_cond_clockwait(&board->changed, &board->lock, CLOCK_MONOTONIC, &next_look);
	}
	order->phase = ORDER_NONE;
	*out = MOVE(order->result);
	return *out ? 0 : -ENOMEM;
}

int board_order_profile(struct board *board, enum stack_kind kind, uint64_t ns, int client_fd,
			struct profile_export **out)
{
	int rc = -EBUSY;

	pthread_mutex_lock(&board->lock);
	for (struct order *order = board->orders; order < board->orders + PROFILES_AT_ONCE; order++) {
		if (order->phase == ORDER_NONE) {
			*order = (struct order){ ORDER_PLACED, kind, ns, NULL };
			rc = await_order(board, order, client_fd, out);
			break;
		}
	}
	pthread_mutex_unlock(&board->lock);
	return rc;
}

void board_free(struct board *board)
{
	if (!board)
		return;
	for (size_t i = 0; i < PROFILES_AT_ONCE; i++)
		profile_export_free(board->profiles[i].export);
	free(board->cgroups);
	free(board);
}
