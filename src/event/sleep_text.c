#include "event/sleep_text.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/macros.h"
#include "event/syscalls.h"

enum {
	OBJECT_SHOWN = 320
};

const char *sleep_kind_name(enum sleep_kind kind)
{
	static const char *const names[SLEEP_KIND_COUNT] = {
		[SLEEP_OTHER] = "sleep",
		[SLEEP_TIMER] = "timer",
		[SLEEP_POLL] = "poll",
		[SLEEP_EVENT_FD] = "event-fd",
		[SLEEP_SOCKET] = "socket",
		[SLEEP_PIPE] = "pipe",
		[SLEEP_FILE] = "file",
		[SLEEP_PAGE_FAULT] = "page-fault",
		[SLEEP_LOCK] = "lock",
		[SLEEP_CONDITION] = "condition",
		[SLEEP_KERNEL_LOCK] = "kernel-lock",
		[SLEEP_FILE_LOCK] = "file-lock",
		[SLEEP_CHILD] = "child",
		[SLEEP_SIGNAL] = "signal",
		[SLEEP_MEMORY] = "memory",
		[SLEEP_STOPPED] = "stopped",
	};

	return names[kind];
}

__attribute__((format(printf, 2, 3))) static void append(struct sleep_text *out, const char *format, ...)
{
	size_t length = strlen(out->text);
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(out->text + length, sizeof(out->text) - length, format, arguments);
	va_end(arguments);
}

static void append_object(struct sleep_text *out, const struct sleep_facts *facts, const char *object)
{
	size_t length = object ? strlen(object) : 0;

	if (length > OBJECT_SHOWN)
		append(out, " ...%s", object + length - OBJECT_SHOWN);
	else if (length)
		append(out, " %s", object);
	else if (facts->address && facts->kind == SLEEP_PIPE)
		append(out, " %" PRIu64, facts->address);
	else if (facts->address && (facts->kind == SLEEP_LOCK || facts->kind == SLEEP_CONDITION))
		append(out, " %#" PRIx64, facts->address);
}

static void append_flags(struct sleep_text *out, uint16_t flags)
{
	static const struct {
		uint16_t flag;
		const char *word;
	} words[] = {
		{ SLEEP_WRITING, "full" },
		{ SLEEP_SERVING, "serving" },
		{ SLEEP_CONNECTED, "connected" },
		{ SLEEP_RETRANSMITTED, "retransmitted" },
		{ SLEEP_QUEUE_FULL, "listen queue full" },
	};
	size_t shown = 0;

	for (size_t i = 0; i < ARRAY_SIZE(words); i++)
		if (flags & words[i].flag)
			append(out, "%s%s", shown++ ? ", " : " (", words[i].word);
	if (shown)
		append(out, ")");
}

struct sleep_text sleep_facts_text(const struct sleep_facts *facts, const struct string_pool *strings,
				   bool names_syscalls)
{
	const char *device = string_pool_get(strings, facts->device);
	const char *call =
		names_syscalls && facts->syscall >= 0 ? syscall_name((uint64_t)facts->syscall) : NULL;
	struct sleep_text out = { "" };

	append(&out, "%s", sleep_kind_name(facts->kind));
	append_object(&out, facts, string_pool_get(strings, facts->object));
	if (device)
		append(&out, " on %.32s", device);
	append_flags(&out, facts->flags);
	if (call)
		append(&out, " in %s", call);
	else if (facts->syscall >= 0)
		append(&out, " in system call %d", facts->syscall);
	return out;
}
