#include "input/trace_dat_survey.h"

#include <sys/stat.h>

#include "base/error.h"
#include "input/raw_events.h"
#include "input/trial.h"

struct job {
	const struct libtracecmd *library;
	int fd;
	bool is_mended;
	int instances;
	uint64_t records; /* These two are of the present buffer. */
	bool has_switches;
};

static bool is_within_page(const struct dat_buffer *buffer, struct tep_record *record)
{
	ptrdiff_t start = (char *)record->data - (char *)buffer->library->record_page(buffer->handle, record);

	return record->size >= RAW_HEADER_SIZE && start >= 0 &&
	       start + record->size <= buffer->library->page_size(buffer->handle);
}

/* The library ends a CPU at a bad page as it does at the last, so only the last record tells them apart. */
static bool survey_cpu(struct job *job, struct dat_buffer *buffer, int switch_id,
		       struct trace_dat_survey *survey)
{
	uint64_t offset = 0;

	survey->time = 0;
	for (struct tep_record *record; (record = buffer->next[survey->cpu]);) {
		if (!is_within_page(buffer, record))
			return false;
		job->records++;
		job->has_switches |= raw_header_of(record->data).type == switch_id;
		offset = record->offset;
		survey->time = record->ts;
		if (!dat_buffer_advance(buffer, survey->cpu))
			return false;
	}
	if (!offset || job->is_mended)
		return true;

	struct tep_record *last = job->library->read_cpu_last(buffer->handle, survey->cpu);
	bool is_whole = last && last->offset == offset;

	job->library->free_record(last);
	return is_whole;
}

/* After a failure it frees nothing, since its process ends. */
static bool survey_buffer(struct job *job, int index, struct trace_dat_survey *survey)
{
	struct dat_buffer buffer = { .library = job->library, .fd = job->fd, .index = index };

	if (!dat_buffer_open(&buffer)) {
		survey->has_too_many_cpus = buffer.cpus > TRACE_MAX_CPUS;
		survey->is_open =
			job->is_mended && index != TOP_BUFFER; /* An instance can lie beyond the cut. */
		return survey->is_open;
	}

	struct tep_handle *tep = job->library->get_tep(buffer.file);
	const struct tep_event *event = tep_find_event_by_name(tep, "sched", "sched_switch");
	int switch_id = event ? event->id : -1;

	survey->is_open = true;
	survey->is_big_endian = tep_is_file_bigendian(tep);
	job->instances = job->library->buffer_instances(buffer.file);
	job->records = job->has_switches = 0;
	for (survey->cpu = 0; survey->cpu < buffer.cpus; survey->cpu++)
		if (!survey_cpu(job, &buffer, switch_id, survey))
			return false;
	dat_buffer_close(&buffer);
	if (job->has_switches && !survey->has_switches) {
		survey->buffer = index;
		survey->records = job->records;
		survey->has_switches = true;
	} else {
		survey->other_records += job->records;
	}
	return true;
}

static void run_job(void *context, void *notes)
{
	struct job *job = context;
	struct trace_dat_survey *survey = notes;

	survey->buffer = TOP_BUFFER;
	for (int index = TOP_BUFFER; index < job->instances; index++)
		if (!survey_buffer(job, index, survey))
			return;
	survey->is_sound = true;
}

int trace_dat_survey(const struct libtracecmd *library, int fd, bool is_mended, struct trace_dat_survey *out,
		     struct schedscope_error *err)
{
	struct job job = { .library = library, .fd = fd, .is_mended = is_mended };
	struct stat status;

	if (fstat(fd, &status) < 0)
		return error_from_errno(err, errno, "cannot be read");

	int rc =
		trial_run(&(struct trial){ run_job, &job, out, sizeof(*out), (uint64_t)status.st_size }, err);

	return MIN(rc, 0);
}
