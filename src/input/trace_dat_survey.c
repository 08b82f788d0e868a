#include "input/trace_dat_survey.h"

#include <sys/stat.h>

#include "base/error.h"
#include "input/raw_events.h"
#include "input/trial.h"

struct job {
	const struct libtracecmd *library;
	int fd;
	bool is_mended;
	int switch_id;
	uint64_t records; /* These two are of the present buffer. */
	bool has_switches;
};

static bool is_within_page(const struct job *job, struct tracecmd_input *buffer, struct tep_record *record)
{
	ptrdiff_t start = (char *)record->data - (char *)job->library->record_page(buffer, record);

	return record->size >= RAW_HEADER_SIZE && start >= 0 &&
	       start + record->size <= job->library->page_size(buffer);
}

/* The library ends a CPU at a bad page as it does at the last, so only the last record tells them apart. */
static bool survey_cpu(struct job *job, struct tracecmd_input *buffer, struct trace_dat_survey *survey)
{
	const struct libtracecmd *library = job->library;
	uint64_t offset = 0;

	survey->time = 0;
	for (struct tep_record *record = library->read_data(buffer, survey->cpu); record;
	     record = libtracecmd_next(library, buffer, survey->cpu, record)) {
		if (!is_within_page(job, buffer, record))
			return false;
		job->records++;
		job->has_switches |= raw_header_of(record->data).type == job->switch_id;
		offset = record->offset;
		survey->time = record->ts;
	}
	if (!offset || job->is_mended)
		return true;

	struct tep_record *last = library->read_cpu_last(buffer, survey->cpu);
	bool is_whole = last && last->offset == offset;

	library->free_record(last);
	return is_whole;
}

static bool survey_buffer(struct job *job, struct tracecmd_input *buffer, int index,
			  struct trace_dat_survey *survey)
{
	int cpus = job->library->cpus(buffer);

	job->records = job->has_switches = 0;
	survey->has_too_many_cpus = cpus > TRACE_MAX_CPUS;
	for (survey->cpu = 0; survey->cpu < cpus; survey->cpu++)
		if (survey->has_too_many_cpus || !survey_cpu(job, buffer, survey))
			return false;
	if (job->has_switches && !survey->has_switches) {
		survey->buffer = index;
		survey->records = job->records;
		survey->has_switches = true;
	} else {
		survey->other_records += job->records;
	}
	return true;
}

/* After a failure it frees nothing, since its process ends. */
static void run_job(void *context, void *notes)
{
	struct job *job = context;
	struct trace_dat_survey *survey = notes;
	const struct libtracecmd *library = job->library;
	struct tracecmd_input *top = libtracecmd_open(library, job->fd);

	survey->buffer = TOP_BUFFER;
	if (!top)
		return;

	const struct tep_event *event =
		tep_find_event_by_name(library->get_tep(top), "sched", "sched_switch");

	job->switch_id = event ? event->id : -1;
	survey->is_open = true;
	survey->is_big_endian = tep_is_file_bigendian(library->get_tep(top));
	if (!survey_buffer(job, top, TOP_BUFFER, survey))
		return;
	for (int i = 0; i < library->buffer_instances(top); i++) {
		struct tracecmd_input *instance = library->buffer_instance_handle(top, i);

		if (instance ? !survey_buffer(job, instance, i, survey) : !job->is_mended)
			return;
		if (instance)
			library->close(instance);
	}
	library->close(top);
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
