#include "capture/sleeper_stack.h"

#include <sys/uio.h>

#include "base/clock.h"
#include "base/macros.h"

#define READ_TIMEOUT NS_PER_S

#ifdef __aarch64__
#define IS_X86 false
#else
#define IS_X86 true
#endif

static bool read_bytes(const struct stack_record *record, uint64_t address, void *bytes, size_t size)
{
	struct iovec ours = { bytes, size }, theirs = { (void *)address, size };

	return process_vm_readv(record->local_tid, &ours, 1, &theirs, 1, 0) == (ssize_t)size;
}

static __u64 go_read_word(void *record, __u64 address)
{
	__u64 word;

	return read_bytes(record, address, &word, sizeof(word)) ? word : 0;
}

#include "go_stacks.h"
#include "signal_stacks.h"

/* `top` is 0 if unknown. */
static void read_pages(const struct stack_record *record, struct stack_copy *copy, uint64_t sp, uint64_t top)
{
	copy->base = sp & ~(uint64_t)(STACK_PAGE_SIZE - 1);
	if (!top)
		top = copy->base + STACK_PAGES_WITHOUT_TOP * STACK_PAGE_SIZE;
	for (size_t i = 0; i < STACK_COPY_PAGES && copy->base + i * STACK_PAGE_SIZE < top; i++)
		if (read_bytes(record, copy->base + i * STACK_PAGE_SIZE, copy->bytes + i * STACK_PAGE_SIZE,
			       STACK_PAGE_SIZE))
			copy->present |= UINT64_C(1) << i;
}

/* Reading a page that has to be brought in can hang, like the file behind it. */
static void read_stacks(struct timed_call *call)
{
	struct sleeper_stack *stack = (struct sleeper_stack *)call;
	struct stack_record *record = &stack->record;
	uint64_t sp = record->registers[WORD_SP];
	struct go_stacks go = { 0 };

	if (!go_find_stacks(record, go_read_word(record, record->go_slot), sp, &go))
		go_find_stacks(record, record->registers[GO_REGISTER_WORD(IS_X86)], sp, &go);
	read_pages(record, &stack->copy, sp, go.top ? go.top : record->stack_top);
	if (go.other_sp) {
		read_pages(record, &stack->other, go.other_sp, go.other_top);
		stack->copy.other = &stack->other;
		stack->copy.other_sp = go.other_sp;
		stack->copy.other_pc = go.other_pc;
	} else if (record->flags & STACK_ON_SIGNAL_STACK &&
		   (sp = signal_interrupted_sp(record, record->stack_top))) {
		read_pages(record, &stack->other, sp, sp + sizeof(stack->other.bytes));
		stack->copy.other = &stack->other;
	}
}

static void discard(struct timed_call *call)
{
	free(call);
}

struct sleeper_stack *sleeper_stack_read(struct timed_calls *calls, const struct stack_record *record)
{
	struct sleeper_stack *stack = record->flags & STACK_HAS_USER_PART ? calloc(1, sizeof(*stack)) : NULL;

	if (!stack)
		return NULL;
	stack->call.run = read_stacks;
	stack->call.discard = discard;
	stack->call.places[0] = PLACE_PROCESS(record->local_pid);
	stack->record = *record;
	return timed_calls_run(calls, &stack->call, READ_TIMEOUT) ? stack : NULL;
}
