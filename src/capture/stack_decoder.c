#include "capture/stack_decoder.h"

#include <string.h>
#include <sys/uio.h>

#include "base/array.h"
#include "base/clock.h"
#include "symbols/timed_call.h"

#define USER_STACK_TIMEOUT (100 * NS_PER_MS)
#define READ_TIMEOUT NS_PER_S

_Static_assert((int)STACK_RECORD_OFFCPU == STACK_OFF_CPU && (int)STACK_RECORD_WAKER == STACK_WAKER,
	       "a record's kind is copied as it is");

struct pending_copy {
	uint64_t time;
	struct stack_copy copy;
};

struct read_call {
	struct timed_call call;
	int32_t tid;
	uint64_t top;
	struct stack_copy copy;
};

static void finish(struct stack_decoder *decoder, const struct stack_record *record,
		   const struct stack_copy *copy)
{
	/* The mappings that a stack was taken in were reported before it, so they are read first. */
	if (record->header.time >= decoder->changes_read_at) {
		decoder->changes_read_at = clock_kernel_ns(decoder->samplers->clock_offset);
		samplers_read_changes(decoder->samplers, &decoder->unwinder.spaces);
	}

	struct stack *stack = unwinder_run(&decoder->unwinder, record, copy);

	if (!stack || !ARRAY_RESERVE(decoder->events, decoder->capacity, decoder->count + 1)) {
		decoder->lacked_memory = true;
		free(stack);
		return;
	}
	if (stack->kind == STACK_CPU)
		stack->ns = decoder->sample_ns;
	decoder->events[decoder->count++] = (struct event){
		.time = record->header.time,
		.kind = EVENT_STACK,
		.cpu = (uint16_t)STACK_HANDLER_CPU(record->header.handler),
		.tid = record->flags & STACK_IN_INTERRUPT ? 0 : record->tid,
		.stack = stack,
	};
}

static void take_page(struct stack_decoder *decoder, const struct stack_page *page)
{
	struct pending_copy *pending = map_get(&decoder->copies, page->header.handler);

	if (!pending) {
		pending = decoder->spare ? MOVE(decoder->spare) : malloc(sizeof(*pending));
		if (!pending || !map_put(&decoder->copies, page->header.handler, pending)) {
			decoder->lacked_memory = true;
			free(pending);
			return;
		}
		pending->time = 0;
	}
	if (pending->time != page->header.time) {
		pending->time = page->header.time;
		pending->copy.base = page->address;
		pending->copy.present = 0;
	}

	uint64_t index = (page->address - pending->copy.base) / STACK_PAGE_SIZE;

	if (index < STACK_COPY_PAGES) {
		memcpy(pending->copy.bytes + index * STACK_PAGE_SIZE, page->bytes, STACK_PAGE_SIZE);
		pending->copy.present |= UINT64_C(1) << index;
	}
}

/*
 * Finishes a thread's off-CPU record. `resumed` can be NULL. Its stack is used only if its registers are
 * those of the sleep, since otherwise the thread has moved on.
 */
static void finish_offcpu(struct stack_decoder *decoder, int32_t tid, const struct stack_record *resumed,
			  const struct stack_copy *copy)
{
	SCOPED(free) struct stack_record *offcpu = map_get(&decoder->offcpu, (uint32_t)tid);

	if (!offcpu)
		return;
	map_remove(&decoder->offcpu, (uint32_t)tid);

	bool is_same = resumed && resumed->registers[WORD_PC] == offcpu->registers[WORD_PC] &&
		       resumed->registers[WORD_SP] == offcpu->registers[WORD_SP];

	finish(decoder, offcpu, is_same ? copy : NULL);
}

static void take_record(struct stack_decoder *decoder, const struct stack_record *record,
			const struct stack_copy *copy)
{
	struct stack_record *kept;

	if (record->header.kind == STACK_RECORD_RESUMED) {
		finish_offcpu(decoder, record->tid, record, copy);
		return;
	}
	if (record->header.kind == STACK_RECORD_OFFCPU && record->flags & STACK_HAS_USER_PART) {
		finish_offcpu(decoder, record->tid, NULL, NULL);
		if ((kept = map_get_or_add(&decoder->offcpu, (uint32_t)record->tid, sizeof(*kept)))) {
			*kept = *record;
			return;
		}
	}
	finish(decoder, record, copy);
}

void stack_decoder_take(void *context, const void *record, size_t size)
{
	struct stack_decoder *decoder = context;
	const struct stack_header *header = record;
	struct pending_copy *pending = map_get(&decoder->copies, header->handler);

	if (header->kind == STACK_RECORD_PAGE) {
		take_page(decoder, record);
		return;
	}
	take_record(decoder, record, pending && pending->time == header->time ? &pending->copy : NULL);
	if (pending) {
		map_remove(&decoder->copies, header->handler);
		free(decoder->spare);
		decoder->spare = pending;
	}
}

uint64_t stack_decoder_expire(struct stack_decoder *decoder, uint64_t now)
{
	const struct stack_record *offcpu;
	uint64_t first = now;

	for (size_t cursor = 0; (offcpu = map_next(&decoder->offcpu, &cursor));) {
		if (offcpu->header.time + USER_STACK_TIMEOUT > now) {
			first = MIN(first, offcpu->header.time);
			continue;
		}
		finish_offcpu(decoder, offcpu->tid, NULL, NULL);
		cursor--; /* The removal may have moved another entry here. */
	}
	return first;
}

/* Reading a page that has to be brought in can hang, like the file behind it. */
static void read_stack(struct timed_call *pointer)
{
	struct read_call *call = (struct read_call *)pointer;
	struct stack_copy *copy = &call->copy;

	for (size_t i = 0; i < STACK_COPY_PAGES && copy->base + i * STACK_PAGE_SIZE < call->top; i++) {
		struct iovec ours = { copy->bytes + i * STACK_PAGE_SIZE, STACK_PAGE_SIZE };
		struct iovec theirs = { (void *)(copy->base + i * STACK_PAGE_SIZE), STACK_PAGE_SIZE };

		if (process_vm_readv(call->tid, &ours, 1, &theirs, 1, 0) == STACK_PAGE_SIZE)
			copy->present |= UINT64_C(1) << i;
	}
}

static void discard_read(struct timed_call *call)
{
	free(call);
}

void stack_decoder_take_unfinished(struct stack_decoder *decoder, const struct stack_record *record)
{
	struct read_call *call = record->flags & STACK_HAS_USER_PART ? calloc(1, sizeof(*call)) : NULL;
	size_t before = decoder->count;

	if (call) {
		call->call.run = read_stack;
		call->call.discard = discard_read;
		call->call.places[0] = PLACE_PROCESS(record->local_pid);
		call->tid = record->local_tid;
		call->copy.base = record->registers[WORD_SP] & ~(uint64_t)(STACK_PAGE_SIZE - 1);
		call->top = record->stack_top ? record->stack_top
					      : call->copy.base + STACK_PAGES_WITHOUT_TOP * STACK_PAGE_SIZE;
		if (!timed_calls_run(&decoder->unwinder.spaces.dso_cache.calls, &call->call, READ_TIMEOUT))
			call = NULL;
	}
	finish(decoder, record, call ? &call->copy : NULL);
	free(call);
	if (decoder->count > before)
		decoder->events[before].stack->unfinished = true;
}

void stack_decoder_release(struct stack_decoder *decoder)
{
	for (size_t i = 0; i < decoder->count; i++)
		event_release(&decoder->events[i]);
	free(decoder->events);
	free(decoder->spare);
	map_release(&decoder->copies, free);
	map_release(&decoder->offcpu, free);
	address_spaces_release(&decoder->unwinder.spaces);
}
