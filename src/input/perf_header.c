#include "input/perf_header.h"

#include <inttypes.h>
#include <linux/perf_event.h>
#include <time.h>

#include "base/array.h"
#include "base/units.h"
#include "input/trial.h"

/* perf writes a whole buffer of each CPU in turn, and all of those have to be held to put them in order. */
#define HELD_PER_CPU (2 * MIB)

enum {
	TRACING_MAGIC_SIZE = 10
};

struct file_section {
	uint64_t offset;
	uint64_t size;
};

struct file_header {
	char magic[8];
	uint64_t size;
	uint64_t attr_size;
	struct file_section attrs;
	struct file_section data;
	struct file_section unused;
	uint64_t features; /* The first 64 of 256 bits. */
};

static const char *clock_name(const struct perf_event_attr *attr)
{
	static const char *const names[] = { [CLOCK_REALTIME] = "realtime",
					     [CLOCK_MONOTONIC] = "mono",
					     [CLOCK_MONOTONIC_RAW] = "mono_raw",
					     [CLOCK_BOOTTIME] = "boot",
					     [CLOCK_TAI] = "tai" };

	return attr->use_clockid && (size_t)attr->clockid < ARRAY_SIZE(names) ? names[attr->clockid] : NULL;
}

int perf_header_add_attr(struct perf_header *header, struct cursor bytes, struct cursor ids,
			 struct schedscope_error *err)
{
	struct translator *translator = header->import->translator;
	struct perf_event_attr in = { 0 };
	struct perf_attr *attr = NULL;

	if (!translate_charge(translator, (ptrdiff_t)(translate_entry_bytes(sizeof(*attr)) + ids.left * 4)))
		return error_set(err, -EFBIG, "has %s; it is probably corrupt", translator->excess);
	if (!ARRAY_RESERVE(header->attrs, header->attr_capacity, header->attr_count + 1) ||
	    !(attr = malloc(sizeof(*attr))))
		return error_no_memory(err);
	cursor_copy(&bytes, &in, MIN(bytes.left, sizeof(in)));
	*attr = (struct perf_attr){ in.sample_type, in.read_format, in.type == PERF_TYPE_TRACEPOINT,
				    in.sample_id_all };
	if (!header->attr_count)
		import_set_clock(header->import, clock_name(&in));
	header->attrs[header->attr_count++] = attr;
	header->import->is_overwritten |= attr->is_tracepoint && in.write_backward;
	if (attr->is_tracepoint && in.enable_on_exec)
		translator->info.machine.features |= FEATURE_NO_SWITCH_INS;
	while (ids.left >= sizeof(uint64_t))
		if (!map_put(&header->attrs_by_id, cursor_u64(&ids), attr))
			return error_no_memory(err);
	return 0;
}

static void parse_formats(struct tep_handle *tep, struct cursor *in, const char *group)
{
	for (uint32_t count = cursor_u32(in); count && !in->is_overrun; count--) {
		struct cursor text = cursor_take(in, cursor_u64(in));

		if (text.left)
			tep_parse_event(tep, (const char *)text.next, text.left, group);
	}
}

/* Returns NULL if the block is not whole. What follows the formats is of no use to us. */
static struct tep_handle *parse_tracing_data(struct cursor in)
{
	struct tep_handle *tep = cursor_take(&in, TRACING_MAGIC_SIZE).left ? tep_alloc() : NULL;
	uint8_t sizes[2] = { 0 };

	if (!tep)
		return NULL;
	cursor_string(&in); /* The version. */
	cursor_copy(&in, sizes, sizeof(sizes));
	tep_set_long_size(tep, sizes[1]);
	cursor_u32(&in); /* The page size. */
	for (int descriptions = 2; descriptions; descriptions--) {
		cursor_string(&in);
		cursor_take(&in, cursor_u64(&in));
	}
	parse_formats(tep, &in, "ftrace");
	for (uint32_t groups = cursor_u32(&in); groups && !in.is_overrun; groups--)
		parse_formats(tep, &in, cursor_string(&in));
	if (in.is_overrun)
		tep_free(MOVE(tep));
	return tep;
}

static void try_tracing_data(void *contents, void *is_whole)
{
	struct tep_handle *tep = parse_tracing_data(*(const struct cursor *)contents);

	if (tep)
		tep_free(tep);
	*(bool *)is_whole = tep != NULL;
}

static int add_tracing_data(struct perf_header *header, struct cursor contents, struct schedscope_error *err)
{
	bool *is_sound = &header->import->translator->info.vetting.is_sound;
	struct trial trial = { try_tracing_data, &contents, is_sound, sizeof(*is_sound), contents.left };
	int rc = *is_sound ? 0 : trial_run(&trial, err);

	if (rc < 0)
		return rc;
	if (!*is_sound)
		return error_set(err, -EBADMSG, "is corrupt in the formats of its events");
	if (!(header->tep = parse_tracing_data(contents)))
		return error_no_memory(err);
	/* perf stores the formats of only the events that it records. */
	if (tep_find_event_by_name(header->tep, "sched", "sched_migrate_task"))
		header->import->translator->info.machine.features |= FEATURE_MIGRATIONS;
	return 0;
}

static char *take_text(char out[MACHINE_TEXT_SIZE], struct cursor contents)
{
	struct cursor text = cursor_take(&contents, cursor_u32(&contents));

	snprintf(out, MACHINE_TEXT_SIZE, "%.*s", (int)text.left, (const char *)text.next);
	return out;
}

static void take_clock_data(struct import *import, struct cursor contents)
{
	cursor_u64(&contents); /* A version, and the clock. */

	uint64_t realtime = cursor_u64(&contents);

	import_set_wall_clock(import, cursor_u64(&contents), realtime);
}

int perf_header_add_feature(struct perf_header *header, uint64_t feature, struct cursor contents,
			    struct schedscope_error *err)
{
	struct translator *translator = header->import->translator;
	struct machine_info *machine = &translator->info.machine;
	char text[MACHINE_TEXT_SIZE];

	if (feature == PERF_FEATURE_TRACING_DATA && !header->tep)
		return add_tracing_data(header, contents, err);
	if (feature == PERF_FEATURE_DIRECTORY)
		return error_set(err, -ENOTSUP,
				 "is only the head of what 'perf record --threads' wrote; pipe "
				 "'perf script --ns' to us");
	if (feature == PERF_FEATURE_HOSTNAME)
		take_text(machine->name, contents);
	if (feature == PERF_FEATURE_RELEASE)
		import_set_release(header->import, take_text(text, contents));
	if (feature == PERF_FEATURE_ARCHITECTURE)
		take_text(machine->architecture, contents);
	if (feature == PERF_FEATURE_CLOCK_DATA)
		take_clock_data(header->import, contents);
	if (feature == PERF_FEATURE_CPUS) {
		uint32_t cpus = cursor_u32(&contents);

		machine->cpus = MIN(cpus, TRACE_MAX_CPUS);
		translator->least_held_limit = machine->cpus * HELD_PER_CPU;
	}
	return 0;
}

/* Returns 1 if the file ends before the section does. The caller frees *bytes. */
static int read_section(int fd, struct file_section section, uint8_t **bytes, struct schedscope_error *err)
{
	if (section.size > PERF_SECTION_LIMIT || section.offset > LATEST_TIME)
		return error_set(err, -EFBIG,
				 "has a section at byte %" PRIu64
				 " above the limit of %s; it is probably corrupt",
				 section.offset, units_size(PERF_SECTION_LIMIT).text);
	if (!(*bytes = malloc(section.size + 1)))
		return error_no_memory(err);

	ssize_t count = pread(fd, *bytes, section.size, (off_t)section.offset);

	return count < 0 ? error_from_errno(err, errno, "cannot be read") : (uint64_t)count < section.size;
}

static int read_attr(struct perf_header *header, int fd, struct cursor entry, struct schedscope_error *err)
{
	struct cursor attr = cursor_take(&entry, entry.left - sizeof(struct file_section));
	SCOPED(free) uint8_t *ids = NULL;
	struct file_section section = { 0 };

	cursor_copy(&entry, &section, sizeof(section));

	int rc = read_section(fd, section, &ids, err);

	return rc ? rc : perf_header_add_attr(header, attr, (struct cursor){ ids, section.size, false }, err);
}

/* Later versions of perf have longer entries. */
static int read_attrs(struct perf_header *header, int fd, const struct file_header *file,
		      struct schedscope_error *err)
{
	SCOPED(free) uint8_t *bytes = NULL;
	int rc = read_section(fd, file->attrs, &bytes, err);

	for (struct cursor in = { bytes, file->attrs.size, false }; rc == 0 && in.left >= file->attr_size;)
		rc = read_attr(header, fd, cursor_take(&in, file->attr_size), err);
	return rc;
}

/* A table of the features' sections follows the data. Returns 1 if the file is cut short. */
static int read_features(struct perf_header *header, int fd, uint64_t features, struct schedscope_error *err)
{
	const uint64_t wanted = 1 << PERF_FEATURE_TRACING_DATA | 1 << PERF_FEATURE_HOSTNAME |
				1 << PERF_FEATURE_RELEASE | 1 << PERF_FEATURE_ARCHITECTURE |
				1 << PERF_FEATURE_CPUS | 1 << PERF_FEATURE_DIRECTORY |
				1 << PERF_FEATURE_CLOCK_DATA;
	off_t place = (off_t)header->data_end, file_size = lseek(fd, 0, SEEK_END);
	int rc = 0;

	for (struct file_section section; rc == 0 && features; features &= features - 1) {
		uint64_t feature = (uint64_t)__builtin_ctzll(features);
		SCOPED(free) uint8_t *bytes = NULL;

		if (pread(fd, &section, sizeof(section), place) != sizeof(section) ||
		    section.offset + section.size > (uint64_t)file_size)
			return 1;
		place += (off_t)sizeof(section);
		if (wanted >> feature & 1 && (rc = read_section(fd, section, &bytes, err)) == 0)
			rc = perf_header_add_feature(header, feature,
						     (struct cursor){ bytes, section.size, false }, err);
	}
	return rc;
}

int perf_header_read(struct perf_header *header, int fd, struct schedscope_error *err)
{
	struct file_header file;
	int rc = pread(fd, &file, sizeof(file), 0) != sizeof(file);

	if (rc == 0 &&
	    (file.size < sizeof(file) || file.attr_size < PERF_ATTR_SIZE_VER0 + sizeof(struct file_section) ||
	     MAX(file.data.offset, file.data.size) >= LATEST_TIME))
		return error_set(err, -EBADMSG, "is a perf.data whose header is corrupt");
	if (rc == 0)
		rc = read_attrs(header, fd, &file, err);
	if (rc)
		return rc < 0 ? rc
			      : error_set(err, -ENODATA, "is a perf.data that is cut short in its header");
	header->data_start = file.data.offset;
	header->data_end = file.data.size ? file.data.offset + file.data.size : UINT64_MAX;
	rc = file.data.size ? read_features(header, fd, file.features, err) : 1;
	header->import->translator->info.truncated = rc > 0;
	return MIN(rc, 0);
}

void perf_header_release(struct perf_header *header)
{
	for (size_t i = 0; i < header->attr_count; i++)
		free(header->attrs[i]);
	free(header->attrs);
	map_release(&header->attrs_by_id, NULL);
	if (header->tep)
		tep_free(header->tep);
}
