/* Names generated code from its process's perf map or jitdump file, and walks it by frame pointers. */
#include <string.h>

#include "base/clock.h"
#include "base/text.h"
#include "symbols/jit_tickets.h"
#include "symbols/runtime.h"

/* A process without a file is seldom about to write one, and its frames have tickets if it may. */
#define RETRY_TIME NS_PER_S
#define V8_INTERPRETER "Builtins_InterpreterEntryTrampoline"

static struct ledger *ledger_of(const struct jit *jit)
{
	return jit->spaces->dso_cache.calls.ledger;
}

static bool has_file(const struct jit *jit)
{
	return jit->file.state.kind != JIT_FILE_NONE;
}

static void advise(struct jit *jit)
{
	if (has_file(jit) || jit->file.is_refused || jit->is_advised)
		return;
	jit->is_advised = true;
	ledger_add(ledger_of(jit), jit->compiler->advice, 1);
}

static void read_file(struct jit *jit, const struct address_space *space)
{
	uint32_t before = jit->code.added;

	jit->tried_at = clock_kernel_ns(jit->spaces->dso_cache.clock_offset);
	jit_file_read(&jit->file, jit->spaces, space, &jit->code);
	ledger_add(ledger_of(jit), LEFT_OUT_FUNCTION_NAME_ENDS, jit->code.cut_names);
	jit->code.cut_names = 0;
	if (jit->code.added != before || !space)
		jit_tickets_redeem(jit, !space);
}

static void free_jit(struct runtime_state *state)
{
	struct jit *jit = (struct jit *)state;

	if (jit->tickets.count)
		read_file(jit, NULL);
	if (jit->lacks_names)
		advise(jit);
	/* Even with the option, Node's own functions from its snapshot run in the shared interpreter. */
	ledger_add(ledger_of(jit), LEFT_OUT_INTERPRETED_NAMES,
		   jit->code.count && jit->saw_interpreter && !jit->saw_interpreted_function);
	jit_file_release(&jit->file, jit->spaces);
	jit_code_release(&jit->code);
	map_release(&jit->tickets, free);
	free(jit);
}

static struct jit *new_jit(const struct walk *walk)
{
	struct jit *jit = calloc(1, sizeof(*jit));

	if (!jit)
		return NULL;
	jit->state.free = free_jit;
	jit->spaces = walk->spaces;
	jit->compiler = jit_compiler_of(walk->space);
	jit_file_begin(&jit->file, walk->record, walk->space);
	return jit;
}

/* Returns NULL unless the file, as it was after the stack was taken, leaves no doubt. */
static const struct jit_function *find_function(struct walk *walk, struct jit *jit, bool *is_unsure)
{
	uint64_t time = walk->record->header.time;
	struct jit_history history;

	if (!jit->tried_at || time >= jit->tried_at + (has_file(jit) ? 0 : RETRY_TIME))
		read_file(jit, walk->space);
	*is_unsure = false;
	if (jit->file.read_at < time)
		return NULL;
	jit_code_find(&jit->code, walk->pc, &history);
	return jit_history_at(&history, time, is_unsure);
}

static struct stack_frame frame_of(struct walk *walk, struct jit *jit, const struct jit_function *function)
{
	struct jit_name name;

	if (!function)
		return frame_named(JIT_FILE, JIT_FILE);
	jit_name_parse(jit->compiler, function->name, &name);
	jit->saw_interpreted_function |= name.is_interpreted;
	jit->saw_interpreter |= strcmp(name.name, V8_INTERPRETER) == 0;

	struct stack_frame frame = frame_named(frame_list_text(walk->list, "%s", name.name), JIT_FILE);

	frame.source = *name.source ? frame_list_text(walk->list, "%s", name.source) : NULL;
	frame.line = name.line;
	return frame;
}

/* A dump can have a newer function for the address in its writer's buffer, so even a name needs a ticket. */
static bool needs_ticket(const struct jit *jit, const struct jit_function *function, bool is_unsure)
{
	if (jit->file.is_given_up)
		return false;
	return jit->file.state.kind == JIT_FILE_DUMP ||
	       (!function && !is_unsure && !jit->compiler->writes_at_once);
}

static void add_generated_frame(struct walk *walk, struct jit *jit, const struct jit_function *function,
				bool is_unsure)
{
	uint32_t ticket = 0;

	if (needs_ticket(jit, function, is_unsure)) {
		ticket = jit_tickets_take(jit, walk->pc, walk->record->header.time, function);
		is_unsure = !ticket;
	} else if (!function) {
		advise(jit);
	}
	ledger_add(ledger_of(jit), LEFT_OUT_JIT_ADDRESSES, is_unsure);

	struct stack_frame frame = frame_of(walk, jit, is_unsure ? NULL : function);

	frame.ticket = ticket;
	frame_list_add(walk->list, frame);
}

/* Some compilers map their code twice from a memfd, so that no page is both writable and executable. */
static bool is_generated(const struct walk *walk, const struct jit *jit)
{
	return !walk->vma->dso ||
	       (!walk->image && jit->compiler->file && text_starts_with(walk->vma->dso->path, "/memfd:"));
}

static enum runtime_step step(struct walk *walk, struct runtime_state **state)
{
	struct jit *jit = (struct jit *)*state;
	const struct pc_info *info = walk->info;
	bool is_unsure;

	if (info && jit && jit->compiler->is_v8)
		jit->saw_interpreter |= strcmp(info->name, V8_INTERPRETER) == 0;
	/* A stripped V8 has its built-in functions only in the map. */
	if (info && !(jit && jit->compiler->is_v8 && !*info->name && !info->row))
		return STEP_DECLINED;
	if (!jit && !(jit = new_jit(walk)))
		return STEP_DECLINED;
	*state = &jit->state;

	const struct jit_function *function = find_function(walk, jit, &is_unsure);

	if (is_generated(walk, jit))
		add_generated_frame(walk, jit, function, is_unsure);
	else if (function)
		frame_list_add(walk->list, frame_of(walk, jit, function));
	else
		return STEP_DECLINED;
	return runtime_stepped(unwind_by_frame_pointer(&walk->state, walk->copy));
}

const struct runtime jit_runtime = { .step = step };
