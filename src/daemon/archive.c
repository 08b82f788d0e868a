#include "daemon/archive.h"

#include <fcntl.h>
#include <string.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/units.h"
#include "export/pprof.h"

/* This stands for a delivery's own memory, so that many small deliveries are bounded too. */
#define DELIVERY_OVERHEAD (16 * KIB)

struct delivery {
	struct job job;
	struct archive *archive;
	void (*deliver)(struct delivery *delivery);
	enum series series;
	const char *trigger; /* The spec of a snapshot's trigger, or NULL. */
	struct window_range range;
	struct profile_export *profile;
	uint64_t trace; /* Which rotating trace it belongs to. */
	bool begins;
	bool ends;
	uint64_t marked_at; /* When the trigger's mark starts; 0 if there is no mark. */

	int rc;
	struct schedscope_error err;
	bool wrote;
	char finished[STORE_NAME_SIZE]; /* The name of the file that this delivery finished, if any. */
	uint32_t recovered;
	struct string_list removed;
};

static int write_profile(struct profile_export *profile, int fd)
{
	SCOPED(fclose) FILE *out = fdopen(fcntl(fd, F_DUPFD_CLOEXEC, 0), "w");

	if (out && !pprof_write(profile, out))
		return -ENOMEM;
	return !out || fflush(out) || ferror(out) ? error_code(errno) : 0;
}

static void finish(struct delivery *delivery, struct store_file *file)
{
	delivery->rc = store_finish(&delivery->archive->store, file, &delivery->err);
	if (delivery->rc == 0)
		memcpy(delivery->finished, file->name, sizeof(file->name));
}

static void deliver_whole(struct delivery *delivery)
{
	struct store *store = &delivery->archive->store;
	struct profile_export *profile = delivery->profile;
	struct store_file file = { .fd = -1 };

	delivery->rc = store_check_room(store, delivery->job.bytes, &delivery->err);
	if (delivery->rc == 0)
		delivery->rc = store_create(store, delivery->series,
					    profile ? profile->wall_start : delivery->range.wall_start,
					    delivery->trigger, &file, &delivery->err);
	if (delivery->rc < 0)
		return;

	int rc = profile ? write_profile(profile, file.fd) : window_range_write(&delivery->range, file.fd);

	if (rc == 0) {
		delivery->wrote = true;
		finish(delivery, &file);
	} else {
		delivery->rc = store_explain(store, rc, &delivery->err);
		store_discard(store, &file);
	}
}

static void abandon_trace(struct archive *archive)
{
	if (archive->trace.fd >= 0 && archive->trace_has_events)
		store_keep_cut_short(&archive->store, &archive->trace);
	store_discard(&archive->store, &archive->trace);
	archive->trace_has_events = false;
}

static void deliver_part(struct delivery *delivery)
{
	struct archive *archive = delivery->archive;

	if (delivery->begins || archive->trace.fd >= 0)
		delivery->rc = store_check_room(&archive->store, delivery->job.bytes, &delivery->err);
	if (delivery->begins || delivery->rc < 0)
		abandon_trace(archive);
	if (delivery->begins && delivery->rc == 0)
		delivery->rc = store_create(&archive->store, SERIES_TRACE, delivery->range.wall_start, NULL,
					    &archive->trace, &delivery->err);
	if (archive->trace.fd < 0)
		return;

	int rc = window_range_write(&delivery->range, archive->trace.fd);

	if (rc < 0) {
		delivery->rc = store_explain(&archive->store, rc, &delivery->err);
		abandon_trace(archive);
		return;
	}
	/* A nearly full disk can take a preamble and no more, which does not count as a recovery. */
	delivery->wrote = archive->trace_has_events = delivery->range.last.time > delivery->range.first.time;
	if (delivery->ends)
		finish(delivery, &archive->trace);
}

static void tidy(struct delivery *delivery)
{
	store_tidy(&delivery->archive->store);
}

static void take_store_news(struct delivery *delivery)
{
	struct store *store = &delivery->archive->store;

	delivery->recovered = store->recovered;
	delivery->removed = store->removed;
	store->recovered = 0;
	store->removed = (struct string_list){ 0 };
}

static void run_delivery(struct job *job)
{
	struct delivery *delivery = (struct delivery *)job;

	delivery->deliver(delivery);
	take_store_news(delivery);
}

static void note_failure(struct archive *archive, const struct delivery *delivery)
{
	struct archive_counts *counts = &archive->counts;

	if (delivery->series == SERIES_SNAPSHOT)
		archive->log.warn(
			"a snapshot is lost: %s. Recording goes on, and 'schedscope snapshot' still works.",
			delivery->err.message);
	else if (!counts->is_failing || counts->last_error.code != delivery->rc)
		archive->log.warn(
			"%s. Recording goes on, and files will be written again as soon as they can.",
			delivery->err.message);
	counts->errors++;
	ledger_add(archive->ledger, LEFT_OUT_WRITES, 1);
	counts->is_failing = true;
	counts->last_error = delivery->err;
	archive->trace_is_broken |=
		delivery->series == SERIES_TRACE && delivery->trace == archive->traces_begun;
}

static void note_snapshot(struct archive *archive, const struct delivery *delivery)
{
	memcpy(archive->counts.last_snapshot, delivery->finished, sizeof(delivery->finished));
	archive->log.say("Wrote %s/%s: %s", archive->store.options.path, delivery->finished,
			 window_range_describe(&delivery->range, delivery->marked_at).text);
	archive->log.say_left_out(&delivery->range.left_out);
}

static void note_tidying(const struct archive *archive, struct delivery *delivery)
{
	if (delivery->recovered)
		archive->log.say("Kept %u unfinished trace%s of an earlier daemon, with -cut in the name.",
				 delivery->recovered, delivery->recovered == 1 ? "" : "s");
	for (size_t i = 0; i < delivery->removed.count; i++)
		archive->log.say("Removed %s/%s.", archive->store.options.path, delivery->removed.items[i]);
	string_list_release(&delivery->removed);
}

static void settle(struct archive *archive, struct delivery *delivery)
{
	if (delivery->rc < 0) {
		note_failure(archive, delivery);
	} else if (delivery->wrote && archive->counts.is_failing) {
		archive->counts.is_failing = false;
		archive->log.say("Writing to %s works again.", archive->store.options.path);
	}
	archive->counts.files[delivery->series] += delivery->finished[0] != '\0';
	if (delivery->finished[0] && delivery->series == SERIES_SNAPSHOT)
		note_snapshot(archive, delivery);
	note_tidying(archive, delivery);
	window_range_release(&delivery->range);
	profile_export_free(delivery->profile);
}

static void submit(struct archive *archive, struct delivery delivery)
{
	bool is_behind = worker_backlog(&archive->worker) > archive->backlog_limit;
	struct delivery *copy = is_behind ? NULL : malloc(sizeof(*copy));

	delivery.archive = archive;
	delivery.job.run = run_delivery;
	delivery.job.bytes = DELIVERY_OVERHEAD + (delivery.profile ? profile_size(&delivery.profile->profile)
								   : delivery.range.bytes);
	if (copy) {
		*copy = delivery;
		worker_submit(&archive->worker, &copy->job);
		return;
	}
	delivery.rc = is_behind ? error_set(&delivery.err, -EAGAIN,
					    "%s takes data too slowly; move --dir to a faster disk",
					    archive->store.options.path)
				: error_no_memory(&delivery.err);
	settle(archive, &delivery);
}

int archive_open(struct archive *archive, struct store_options options, bool eagerly,
		 struct schedscope_error *err)
{
	archive->store = (struct store){ .options = options, .fd = -1 };
	archive->trace.fd = -1;

	int rc = eagerly ? store_open(&archive->store, err) : 0;

	if (rc == 0)
		rc = worker_start(&archive->worker, "schedscope-disk", err);
	if (rc < 0)
		store_close(&archive->store);
	return rc;
}

void archive_tidy(struct archive *archive)
{
	/* With a backlog, tidying would be reported as a failed write. The next call comes soon enough. */
	if (worker_backlog(&archive->worker) <= archive->backlog_limit)
		submit(archive, (struct delivery){ .deliver = tidy });
}

void archive_add_snapshot(struct archive *archive, struct window_range *range,
			  const struct snapshot_cause *cause)
{
	submit(archive, (struct delivery){ .deliver = deliver_whole,
					   .series = SERIES_SNAPSHOT,
					   .trigger = cause->trigger ? cause->trigger->spec : NULL,
					   .range = window_range_take(range),
					   .marked_at = cause->mark.start });
}

void archive_add_to_trace(struct archive *archive, struct window_range *range, bool begins, bool ends)
{
	archive->traces_begun += begins;
	archive->trace_is_broken &= !begins;
	if (archive->trace_is_broken)
		window_range_release(range);
	else
		submit(archive, (struct delivery){ .deliver = deliver_part,
						   .series = SERIES_TRACE,
						   .range = window_range_take(range),
						   .trace = archive->traces_begun,
						   .begins = begins,
						   .ends = ends });
}

void archive_add_profile(struct archive *archive, struct profile_export *profile)
{
	submit(archive, (struct delivery){ .deliver = deliver_whole,
					   .series = profile->kind == STACK_CPU ? SERIES_CPU : SERIES_OFF_CPU,
					   .profile = profile });
}

void archive_collect(struct archive *archive)
{
	for (struct job *job; (job = worker_take_done(&archive->worker)); free(job))
		settle(archive, (struct delivery *)job);
}

void archive_close(struct archive *archive)
{
	if (!archive->worker.is_running)
		return;
	worker_stop(&archive->worker);
	archive_collect(archive);
	abandon_trace(archive);

	struct delivery last = { .archive = archive };

	take_store_news(&last);
	note_tidying(archive, &last);
	store_close(&archive->store);
}
