#include "input/trace_dat.h"

#include <inttypes.h>

#include "base/clock.h"
#include "input/raw_events.h"
#include "input/trace_dat_mend.h"
#include "input/trace_dat_survey.h"

enum {
	RECORDS_PER_READ = 512
};

struct trace_dat {
	struct import *import;
	struct libtracecmd library;
	struct dat_buffer buffer;
	struct raw_events events;
	int first_cut_cpu; /* CPUs follow one another in the file, so those before this one are whole. */
	uint64_t records;
	uint64_t records_read;
};

static bool recognises(const struct input *input)
{
	return input_starts_with(input, TRACE_DAT_MAGIC);
}

static int judge(const struct trace_dat_survey *survey, struct schedscope_error *err)
{
	if (survey->has_too_many_cpus)
		return error_set(err, -EFBIG, "has more than the limit of %d CPUs", TRACE_MAX_CPUS);
	if (!survey->is_open)
		return error_set(
			err, -EBADMSG,
			"is a trace.dat that libtracecmd cannot open: its headers are damaged, or it is cut short before anything that can be read");
	if (survey->is_big_endian)
		return error_set(
			err, -ENOTSUP,
			"is the trace.dat of a big-endian machine; pipe 'trace-cmd report -t' to us");
	if (!survey->is_sound)
		return error_set(err, -EBADMSG,
				 "is corrupt in the events of CPU %d, after the time %" PRIu64 ".%06" PRIu64
				 "; 'trace-cmd report' shows those before",
				 survey->cpu, survey->time / NS_PER_S, survey->time % NS_PER_S / NS_PER_US);
	return 0;
}

static int use_mended_copy(struct trace_dat *dat, struct schedscope_error *err)
{
	SCOPED(close) int cut = dat->buffer.fd;

	dat->buffer.fd = trace_dat_mend(cut, err);
	return MIN(dat->buffer.fd, 0);
}

static int vet(struct trace_dat *dat, struct vetting *out, struct schedscope_error *err)
{
	struct trace_dat_survey survey = { 0 };
	int rc = trace_dat_survey(&dat->library, dat->buffer.fd, false, &survey, err);
	bool is_mended = rc == 0 && !survey.is_open;

	if (is_mended && (rc = use_mended_copy(dat, err)) == 0)
		rc = trace_dat_survey(&dat->library, dat->buffer.fd, true, &survey, err);
	if ((rc < 0 && rc != -ENODATA) || (rc = judge(&survey, err)) < 0)
		return rc;
	*out = (struct vetting){ out->tries,	true,		is_mended,
				 survey.buffer, survey.records, survey.other_records };
	return 0;
}

/* Opens the file, or a mended copy, once the library has got through it in a trial. */
static int open_vetted(struct trace_dat *dat, struct schedscope_error *err)
{
	struct trace_info *info = &dat->import->translator->info;
	int rc = 0;

	if ((dat->buffer.fd = input_as_file(dat->import->input, err)) < 0)
		return dat->buffer.fd;
	dat->import->bytes_total = (uint64_t)lseek(dat->buffer.fd, 0, SEEK_END);
	if (!info->vetting.is_sound)
		rc = vet(dat, &info->vetting, err);
	else if (info->vetting.is_mended)
		rc = use_mended_copy(dat, err);
	if (rc < 0 && rc != -ENODATA)
		return rc;
	info->truncated = info->vetting.is_mended;
	dat->buffer.index = info->vetting.buffer;
	return dat_buffer_open(&dat->buffer) ? 0 : error_set(err, -EIO, "has changed while it was read");
}

static void describe_machine(struct trace_dat *dat)
{
	struct machine_info *machine = &dat->import->translator->info.machine;
	const char *uname = dat->library.get_uname(dat->buffer.file);
	char release[MACHINE_TEXT_SIZE];

	if (uname && sscanf(uname, "%*s %64s %64s %64s", machine->name, release, machine->architecture) == 3)
		import_set_release(dat->import, release);
	machine->cpus = (uint32_t)dat->buffer.cpus;
}

static void begin_cpus(struct trace_dat *dat, bool may_have_dates)
{
	struct import *import = dat->import;
	bool is_cut = import->translator->info.truncated;

	dat->first_cut_cpu = is_cut ? 0 : dat->buffer.cpus;
	for (int cpu = 0; cpu < dat->buffer.cpus; cpu++) {
		const struct tep_record *first = dat->buffer.next[cpu];

		if (first && first->missed_events)
			import_late_start(import, (uint64_t)cpu, first->ts);
		if (first && may_have_dates)
			import_check_for_dates(import, first->ts);
		if (first && is_cut)
			dat->first_cut_cpu = cpu;
	}
	for (int cpu = dat->first_cut_cpu; cpu < dat->buffer.cpus; cpu++)
		if (!dat->buffer.next[cpu])
			import_blind_spot(import, (uint16_t)cpu);
}

static int open_file(void *state, struct import *import, struct schedscope_error *err)
{
	struct trace_dat *dat = state;
	const struct vetting *vetting = &import->translator->info.vetting;
	int rc = libtracecmd_load(&dat->library, err);

	dat->import = import;
	dat->buffer.library = &dat->library;
	dat->buffer.fd = -1;
	if (rc < 0 || (rc = open_vetted(dat, err)) < 0)
		return rc;

	const char *clock = dat->library.get_trace_clock(dat->buffer.handle);

	if (!import_set_clock(import, clock))
		return error_set(err, -ENOTSUP,
				 "was recorded with the clock '%s', which does not count nanoseconds; "
				 "record with 'trace-cmd record -C boot'",
				 clock);
	dat->events.import = import;
	dat->records = vetting->records;
	import->translator->left_out[LEFT_OUT_OTHER_BUFFERS] += vetting->other_records;
	describe_machine(dat);
	begin_cpus(dat, !clock || strcmp(clock, "tai") != 0);
	return 0;
}

/* Returns -1 once every CPU has ended. */
static int cpu_furthest_behind(const struct trace_dat *dat)
{
	int found = -1;

	for (int cpu = 0; cpu < dat->buffer.cpus; cpu++)
		if (dat->buffer.next[cpu] &&
		    (found < 0 || dat->buffer.next[cpu]->ts < dat->buffer.next[found]->ts))
			found = cpu;
	return found;
}

static int read_records(void *state, struct schedscope_error *err)
{
	struct trace_dat *dat = state;
	struct import *import = dat->import;
	const struct translator *translator = import->translator;
	int cpu = cpu_furthest_behind(dat);

	if (cpu < 0 || !dat->records)
		return 1;

	struct tep_record *record = dat->buffer.next[cpu];

	import_promise(import, MAX(record->ts, 1) - 1);
	for (size_t i = 0; record && i < RECORDS_PER_READ; i++, dat->records_read++) {
		dat->events.tep = dat->library.get_tep(dat->buffer.file);
		raw_events_import(&dat->events, import_event(import, record->ts, (uint64_t)cpu), record->data,
				  (size_t)record->size);
		if (translator->damage)
			return error_set(err, -EBADMSG,
					 "is corrupt in the events of CPU %d, at the time %llu.%06llu: %s",
					 cpu, record->ts / NS_PER_S, record->ts % NS_PER_S / NS_PER_US,
					 translator->damage);
		if (!dat_buffer_advance(&dat->buffer, cpu))
			return error_set(err, -EIO, "has changed while it was read");
		record = dat->buffer.next[cpu];
		if (record && record->missed_events)
			import_loss(import, (uint64_t)cpu, (uint64_t)MAX(record->missed_events, 0));
	}
	if (!record && cpu >= dat->first_cut_cpu)
		import_blind_spot(import, (uint16_t)cpu);
	import->bytes_done = (uint64_t)((double)import->bytes_total * (double)dat->records_read /
					(double)MAX(dat->records, dat->records_read));
	return 0;
}

static void release(void *state)
{
	struct trace_dat *dat = state;

	raw_events_release(&dat->events);
	dat_buffer_close(&dat->buffer);
	close_scoped(&dat->buffer.fd);
}

const struct import_format trace_dat_format = {
	.recognises = recognises,
	.state_size = sizeof(struct trace_dat),
	.open = open_file,
	.read = read_records,
	.release = release,
	.promises = true,
	.remedy = "record them with 'trace-cmd record -e sched'",
};
