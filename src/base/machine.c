#include "base/machine.h"

#include <stdio.h>
#include <string.h>
#include <sys/utsname.h>

#include "base/clock.h"
#include "base/macros.h"

char *machine_read_line(const char *path, char *line, size_t size)
{
	SCOPED(fclose) FILE *file = fopen(path, "re");

	if (!file || !fgets(line, (int)size, file))
		line[0] = '\0';
	line[strcspn(line, "\n")] = '\0';
	return line;
}

long machine_read_number(const char *path, long otherwise)
{
	char line[32], *end;
	long number = strtol(machine_read_line(path, line, sizeof(line)), &end, 10);

	return end == line ? otherwise : number;
}

static uint64_t read_clock_offset(const char *path, const char *clock)
{
	SCOPED(fclose) FILE *file = fopen(path, "re");
	size_t length = strlen(clock);
	char line[128], *rest;

	while (file && fgets(line, sizeof(line), file)) {
		if (strncmp(line, clock, length) == 0) {
			uint64_t seconds = (uint64_t)strtoll(line + length, &rest, 10);

			return seconds * NS_PER_S + strtoull(rest, NULL, 10);
		}
	}
	return 0;
}

uint64_t machine_clock_offset(const char *clock)
{
	return read_clock_offset("/proc/self/timens_offsets", clock);
}

uint64_t machine_clock_offset_of(int32_t pid, const char *clock)
{
	char path[48];

	snprintf(path, sizeof(path), "/proc/%d/timens_offsets", pid);
	return read_clock_offset(path, clock);
}

void machine_describe(struct machine_info *machine)
{
	uint64_t boottime_offset = machine_clock_offset("boottime");
	uint64_t monotonic_offset = machine_clock_offset("monotonic");
	time_t now = time(NULL);
	struct utsname names;
	struct tm local;

	if (uname(&names) == 0) {
		snprintf(machine->release, MACHINE_TEXT_SIZE, "%s", names.release);
		snprintf(machine->version, MACHINE_TEXT_SIZE, "%s", names.version);
		snprintf(machine->architecture, MACHINE_TEXT_SIZE, "%s", names.machine);
		snprintf(machine->name, MACHINE_TEXT_SIZE, "%s", names.nodename);
	}
	machine_read_line("/proc/sys/kernel/random/boot_id", machine->boot_id, MACHINE_TEXT_SIZE);
	machine->cpus = (uint32_t)sysconf(_SC_NPROCESSORS_ONLN);
	machine->page_size = (uint32_t)sysconf(_SC_PAGESIZE);
	if (localtime_r(&now, &local))
		machine->timezone_minutes = (int32_t)(local.tm_gmtoff / 60);
	machine->boottime = clock_kernel_ns(boottime_offset);
	machine->monotonic = clock_ns(CLOCK_MONOTONIC) - monotonic_offset;
	machine->realtime = clock_ns(CLOCK_REALTIME);
}
