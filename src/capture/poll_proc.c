#include "capture/poll_proc.h"

#include <ctype.h>
#include <fcntl.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/macros.h"
#include "base/text.h"
#include "base/units.h"
#include "capture/poll_keys.h"
#include "perfetto.fields.h"

#define LARGEST_FILE (16 * MIB)

/* Returns NULL if the file cannot be read. */
static char *read_text(const char *path)
{
	char *text = NULL;

	file_read_at(AT_FDCWD, path, LARGEST_FILE, &text);
	return text;
}

static void add_pair(struct schedscope_message *stats, uint32_t field, uint64_t key, uint64_t value)
{
	struct schedscope_message pair;

	schedscope_message_begin(stats, field, &pair);
	schedscope_message_uint(&pair, KEYED_COUNTER__KEY, key);
	schedscope_message_uint(&pair, KEYED_COUNTER__VALUE, value);
	schedscope_message_end(&pair);
}

/* The message numbers its fields in the order of the line's columns. */
static void add_cpu(struct schedscope_message *stats, char *columns)
{
	uint64_t ns_per_tick = NS_PER_S / (uint64_t)sysconf(_SC_CLK_TCK);
	struct schedscope_message times;

	schedscope_message_begin(stats, SYS_STATS__CPU_STAT, &times);
	schedscope_message_uint(&times, CPU_TIMES__CPU_ID, strtoull(columns, &columns, 10));
	for (uint32_t field = CPU_TIMES__USER_NS; field <= CPU_TIMES__STEAL_NS; field++)
		schedscope_message_uint(&times, field, strtoull(columns, &columns, 10) * ns_per_tick);
	schedscope_message_end(&times);
}

static char *after(char *line, const char *prefix)
{
	return text_starts_with(line, prefix) ? line + strlen(prefix) : NULL;
}

bool poll_cpu_times(struct schedscope_message *stats, const bool *wanted)
{
	SCOPED(free) char *text = read_text("/proc/stat");

	for (char *rest = text, *line, *value; (line = strsep(&rest, "\n"));) {
		if ((value = after(line, "cpu")) && isdigit((unsigned char)*value))
			add_cpu(stats, value);
		else if ((value = after(line, "processes ")))
			schedscope_message_uint(stats, SYS_STATS__NUM_FORKS, strtoull(value, NULL, 10));
		else if ((value = after(line, "intr ")))
			schedscope_message_uint(stats, SYS_STATS__NUM_IRQ_TOTAL, strtoull(value, NULL, 10));
		else if ((value = after(line, "softirq ")))
			schedscope_message_uint(stats, SYS_STATS__NUM_SOFTIRQ_TOTAL,
						strtoull(value, NULL, 10));
	}
	return text != NULL;
}

static bool read_keyed(struct schedscope_message *stats, uint32_t field, const char *path,
		       const char *const *keys, const bool *wanted)
{
	SCOPED(free) char *text = read_text(path);

	for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
		size_t length = strcspn(line, ": "), key = counter_key(keys, line, length);

		if (key && wanted[key] && line[length])
			add_pair(stats, field, key, strtoull(line + length + 1, NULL, 10));
	}
	return text != NULL;
}

bool poll_meminfo(struct schedscope_message *stats, const bool *wanted)
{
	return read_keyed(stats, SYS_STATS__MEMINFO, "/proc/meminfo", meminfo_keys, wanted);
}

bool poll_vmstat(struct schedscope_message *stats, const bool *wanted)
{
	return read_keyed(stats, SYS_STATS__VMSTAT, "/proc/vmstat", vmstat_keys, wanted);
}

bool poll_pressure(struct schedscope_message *stats, const bool *wanted)
{
	static const char *const paths[] = { "/proc/pressure/cpu", "/proc/pressure/io",
					     "/proc/pressure/memory" };
	bool found = false;

	/* Each resource has a key for "some" and then one for "full". */
	for (size_t i = 0; i < ARRAY_SIZE(paths); i++) {
		SCOPED(free) char *text = read_text(paths[i]);
		char *total = text;

		for (size_t key = 2 * i + 1; total && (total = strstr(total, "total=")); found = true)
			add_pair(stats, SYS_STATS__PSI, key++,
				 strtoull(total + strlen("total="), &total, 10) * NS_PER_US);
	}
	return found;
}

bool poll_process_memory(struct schedscope_message *stats, int32_t pid, int32_t local_pid)
{
	static const struct {
		const char *label;
		uint32_t field;
	} sizes[] = {
		{ "VmSize:", PROCESS_MEMORY__VM_SIZE_KB },     { "VmRSS:", PROCESS_MEMORY__VM_RSS_KB },
		{ "RssAnon:", PROCESS_MEMORY__RSS_ANON_KB },   { "RssFile:", PROCESS_MEMORY__RSS_FILE_KB },
		{ "RssShmem:", PROCESS_MEMORY__RSS_SHMEM_KB }, { "VmSwap:", PROCESS_MEMORY__VM_SWAP_KB },
		{ "VmLck:", PROCESS_MEMORY__VM_LOCKED_KB },    { "VmHWM:", PROCESS_MEMORY__VM_HWM_KB },
	};
	struct schedscope_message process;
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d/status", local_pid);

	SCOPED(free) char *text = read_text(path);

	if (!text || !strstr(text, "\nVmSize:"))
		return false;
	schedscope_message_begin(stats, PROCESS_STATS__PROCESSES, &process);
	schedscope_message_int(&process, PROCESS_MEMORY__PID, pid);
	for (char *rest = text, *line, *value; (line = strsep(&rest, "\n"));)
		for (size_t i = 0; i < ARRAY_SIZE(sizes); i++)
			if ((value = after(line, sizes[i].label)))
				schedscope_message_uint(&process, sizes[i].field, strtoull(value, NULL, 10));
	schedscope_message_end(&process);
	return true;
}
