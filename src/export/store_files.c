#include "export/store_files.h"

#include <dirent.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/macros.h"
#include "base/text.h"

#define CUT_SHORT "-cut"
#define STAMP_LAYOUT "%Y%m%dT%H%M%SZ"

enum {
	NUMBER_DIGITS = 6,
	LONGEST_NUMBER = 15
};

static const struct {
	const char *prefix;
	const char *extension;
} naming[SERIES_COUNT] = {
	{ "trace-", ".pftrace" }, { "cpu-", ".pprof" }, { "offcpu-", ".pprof" }, { "snapshot-", ".pftrace" }
};

void store_name_file(char name[STORE_NAME_SIZE], enum series series, uint64_t number, uint64_t wall_time)
{
	time_t seconds = (time_t)(wall_time / NS_PER_S);
	char stamp[24];
	struct tm utc;

	strftime(stamp, sizeof(stamp), STAMP_LAYOUT, gmtime_r(&seconds, &utc));
	snprintf(name, STORE_NAME_SIZE, "%s%0*" PRIu64 "-%s%s", naming[series].prefix, NUMBER_DIGITS, number,
		 stamp, naming[series].extension);
}

struct hidden_name store_hide(const char *name)
{
	struct hidden_name hidden;

	snprintf(hidden.text, sizeof(hidden.text), ".%s.part", name);
	return hidden;
}

void store_name_cut_short(char name[STORE_NAME_SIZE])
{
	char *extension = strrchr(name, '.');

	snprintf(extension, STORE_NAME_SIZE - (size_t)(extension - name), CUT_SHORT "%s",
		 naming[SERIES_TRACE].extension);
}

static bool has_our_ending(const char *rest, const char *extension)
{
	static const char stamp[] = "-00000000T000000Z";

	for (const char *shape = stamp; *shape; shape++, rest++)
		if (*shape == '0' ? *rest < '0' || *rest > '9' : *rest != *shape)
			return false;
	return strcmp(rest + (text_starts_with(rest, CUT_SHORT) ? strlen(CUT_SHORT) : 0), extension) == 0;
}

static uint64_t read_stamp(const char *text)
{
	struct tm utc = { 0 };
	time_t seconds = strptime(text, "-" STAMP_LAYOUT, &utc) ? timegm(&utc) : 0;

	return (uint64_t)MIN(MAX(seconds, 0), UINT32_MAX) * NS_PER_S;
}

bool store_parse_name(const char *name, struct store_entry *entry)
{
	size_t length = strlen(name);

	entry->is_hidden = fnmatch(".*.part", name, 0) == 0;
	if (length >= sizeof(entry->name))
		return false;
	snprintf(entry->name, sizeof(entry->name), "%.*s",
		 (int)(length - (entry->is_hidden ? strlen("..part") : 0)), name + entry->is_hidden);
	for (entry->series = 0; entry->series < SERIES_COUNT; entry->series++) {
		if (!text_starts_with(entry->name, naming[entry->series].prefix))
			continue;

		const char *number = entry->name + strlen(naming[entry->series].prefix);
		size_t digits = strspn(number, "0123456789");

		entry->number = strtoull(number, NULL, 10);
		entry->start = read_stamp(number + digits);
		return digits >= NUMBER_DIGITS && digits <= LONGEST_NUMBER &&
		       has_our_ending(number + digits, naming[entry->series].extension);
	}
	return false;
}

static int compare_entries(const void *left, const void *right)
{
	const struct store_entry *a = left, *b = right;

	return a->series != b->series ? COMPARE(a->series, b->series) : COMPARE(a->number, b->number);
}

struct store_listing store_list(int directory)
{
	int fd = openat(directory, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	DIR *stream = fd < 0 ? NULL : fdopendir(fd);
	struct store_listing listing = { 0 };
	struct store_entry entry;
	struct stat status;

	if (!stream) {
		close_scoped(&fd);
		return listing;
	}
	for (const struct dirent *found; (found = readdir(stream));) {
		if (store_parse_name(found->d_name, &entry) &&
		    fstatat(directory, found->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
		    S_ISREG(status.st_mode) &&
		    ARRAY_RESERVE(listing.entries, listing.capacity, listing.count + 1) && listing.entries) {
			entry.size = (uint64_t)status.st_size;
			entry.modified = clock_timespec_ns(status.st_mtim);
			listing.entries[listing.count++] = entry;
		}
	}
	closedir(stream);
	if (listing.count)
		qsort(listing.entries, listing.count, sizeof(entry), compare_entries);
	return listing;
}
