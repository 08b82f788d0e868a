#include "event/syscalls.h"

#include <asm/unistd.h>
#include <string.h>
#include <sys/utsname.h>

#include "base/macros.h"
#include "base/text.h"

static const char *const names[] = {
#include "syscall-names.inc"
};

const char *syscall_name(uint64_t number)
{
	return number < ARRAY_SIZE(names) ? names[number] : NULL;
}

int syscall_number(const char *name)
{
	if (text_starts_with(name, "sys_"))
		name += strlen("sys_");
	for (size_t number = 0; number < ARRAY_SIZE(names); number++)
		if (names[number] && strcmp(names[number], name) == 0)
			return (int)number;
	return -1;
}

bool syscalls_match(const char *architecture)
{
	struct utsname ours;

	return uname(&ours) == 0 && strcmp(ours.machine, architecture) == 0;
}
