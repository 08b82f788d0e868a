#include "analysis/runtime_threads.h"

#include "base/text.h"

enum role {
	ROLE_KNOWN = 1,
	ROLE_GO = 2,
	ROLE_GC = 4,
	ROLE_ASSIST = 8,
	ROLE_LIBUV = 16
};

/* These are prefixes. Every stack of Go's begins at one of the first four. */
static const struct {
	const char *name;
	unsigned roles;
} rows[] = {
	{ "runtime.goexit", ROLE_GO },
	{ "runtime.mcall", ROLE_GO },
	{ "runtime.mstart", ROLE_GO },
	{ "runtime.morestack", ROLE_GO },
	{ "runtime.gcBgMarkWorker", ROLE_GC },
	{ "runtime.gcStart", ROLE_GC },
	{ "runtime.gcMark", ROLE_GC },
	{ "runtime.bgsweep", ROLE_GC },
	{ "runtime.bgscavenge", ROLE_GC },
	{ "runtime.(*sweepLocked).sweep", ROLE_GC },
	{ "runtime.wbBufFlush", ROLE_GC },
	{ "runtime.gcAssistAlloc", ROLE_GC | ROLE_ASSIST },
	{ "uv_run", ROLE_LIBUV },
};

static unsigned roles_of(struct map *cache, const struct profile *profile, const struct profile_stack *stack)
{
	uintptr_t roles = (uintptr_t)map_get(cache, (uintptr_t)stack);

	if (roles)
		return (unsigned)roles;
	roles = ROLE_KNOWN;
	for (size_t depth = 0; depth < stack->depth; depth++) {
		const char *name = profile_text(profile, profile_frame(profile, stack, depth)->name);

		for (size_t i = 0; i < ARRAY_SIZE(rows); i++)
			roles |= text_starts_with(name, rows[i].name) ? rows[i].roles : 0;
	}
	/* A failure only means that the stack is searched again. */
	map_put(cache, (uintptr_t)stack, (void *)roles);
	return (unsigned)roles;
}

void runtime_threads_note(struct runtime_threads *runtimes, struct wait_thread *thread,
			  const struct profile *profile, const struct profile_stack *stack, uint64_t ns)
{
	unsigned roles = roles_of(&runtimes->roles, profile, stack);
	struct go_time *go = &runtimes->go;

	thread->runs_goroutines |= (roles & ROLE_GO) != 0;
	thread->runs_libuv |= (roles & ROLE_LIBUV) != 0;
	if (!thread->runs_goroutines || !thread->is_chosen)
		return;
	go->is_seen = true;
	go->cpu_ns += ns;
	go->gc_ns += roles & ROLE_GC ? ns : 0;
	go->assist_ns += roles & ROLE_ASSIST ? ns : 0;
}

void runtime_threads_release(struct runtime_threads *runtimes)
{
	map_release(&runtimes->roles, NULL);
}
