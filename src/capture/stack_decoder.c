#include "capture/stack_decoder.h"

#include <string.h>

#include "base/array.h"
#include "base/clock.h"
#include "capture/sleeper_stack.h"
#include "symbols/python_stack.h"

#define USER_STACK_TIMEOUT (100 * NS_PER_MS)

_Static_assert((int)STACK_RECORD_OFFCPU == STACK_OFF_CPU && (int)STACK_RECORD_WAKER == STACK_WAKER,
	       "a record's kind is copied as it is");

struct pending_copy {
	uint64_t time;
	struct stack_copy copy;
	struct stack_copy other;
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
		pending->copy.other = NULL;
	}

	struct stack_copy *copy = page->header.kind == STACK_RECORD_PAGE ? &pending->copy : &pending->other;

	if (copy == &pending->other && !pending->copy.other) {
		pending->copy.other = copy;
		copy->base = page->address;
		copy->present = 0;
	}

	uint64_t index = (page->address - copy->base) / STACK_PAGE_SIZE;

	if (index < STACK_COPY_PAGES) {
		memcpy(copy->bytes + index * STACK_PAGE_SIZE, page->bytes, STACK_PAGE_SIZE);
		copy->present |= UINT64_C(1) << index;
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

static void take_python(struct stack_decoder *decoder, const struct stack_header *header, size_t size)
{
	struct python_stack *python =
		map_get_or_add(&decoder->python_stacks, header->handler, sizeof(*python));

	if (!python || !python_stack_take(python, header, size))
		decoder->lacked_memory = true;
}

static void free_python(void *python)
{
	python_stack_release(python);
	free(python);
}

void stack_decoder_take(void *context, const void *record, size_t size)
{
	struct stack_decoder *decoder = context;
	const struct stack_header *header = record;
	struct pending_copy *pending = map_get(&decoder->copies, header->handler);

	if (header->kind == STACK_RECORD_PAGE || header->kind == STACK_RECORD_OTHER_PAGE) {
		take_page(decoder, record);
		return;
	}
	if (header->kind == STACK_RECORD_PYTHON_FRAME || header->kind == STACK_RECORD_PYTHON_ENDING) {
		take_python(decoder, header, size);
		return;
	}

	struct python_stack *python = map_get(&decoder->python_stacks, header->handler);

	if (pending) {
		pending->copy.python = python && python->ending.header.time == header->time ? python : NULL;
		pending->copy.other_sp = ((const struct stack_record *)record)->other_sp;
		pending->copy.other_pc = ((const struct stack_record *)record)->other_pc;
	}
	take_record(decoder, record, pending && pending->time == header->time ? &pending->copy : NULL);
	if (python)
		python_stack_release(python);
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

void stack_decoder_take_unfinished(struct stack_decoder *decoder, const struct stack_record *record)
{
	SCOPED(free)
	struct sleeper_stack *stack = sleeper_stack_read(&decoder->unwinder.spaces.dso_cache.calls, record);
	size_t before = decoder->count;

	finish(decoder, record, stack ? &stack->copy : NULL);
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
	map_release(&decoder->python_stacks, free_python);
	map_release(&decoder->offcpu, free);
	address_spaces_release(&decoder->unwinder.spaces);
}
