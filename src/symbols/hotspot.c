/* Names the Java frames of HotSpot, from the tables with which it describes its own structures. */
#include <string.h>

#include "base/clock.h"
#include "symbols/hotspot_code.h"
#include "symbols/hotspot_frames.h"
#include "symbols/hotspot_methods.h"
#include "symbols/runtime.h"

#define RETRY_TIME (50 * NS_PER_MS)

enum {
	READS_IN_A_WALK = 65536,
	MOST_TRIES = 4,
	BYTES_FOR_ALL_JVMS = 32 << 20,
	BYTES_BETWEEN_GCS = 128 << 10
};

static void forget(struct jvm *jvm)
{
	code_blobs_forget(jvm);
	java_methods_forget(jvm);
	map_release(&jvm->loaders, NULL);
	jvm->bytes = jvm->bytes_at_last_gc = 0;
}

static void free_jvm(struct runtime_state *state)
{
	forget((struct jvm *)state);
	free(state);
}

/* The array of blobs is left as it is, since it is large. */
static void begin_walk(struct java_walk *java, struct walk *walk, struct jvm *jvm)
{
	memset(java, 0, offsetof(struct java_walk, blobs));
	java->jvm = jvm;
	java->walk = walk;
	java->time = walk->record->header.time;
	java->now = clock_kernel_ns(walk->spaces->dso_cache.clock_offset);
	java->reads_left = READS_IN_A_WALK;
	jvm->walks++;
	code_blobs_free_dropped(jvm);
}

static const struct vma *find_library(const struct address_space *space)
{
	for (const struct vma *vma = space->vmas; vma < space->vmas + space->count; vma++)
		if (vma->dso && strcmp(basename(vma->dso->path), "libjvm.so") == 0)
			return vma;
	return NULL;
}

static void attach(struct walk *walk, struct jvm *jvm)
{
	uint64_t now = walk->spaces->dso_cache.now, began = clock_ns(CLOCK_THREAD_CPUTIME_ID);
	const struct vma *library = find_library(walk->space);
	struct walk there = *walk;
	struct java_walk java;

	if (!library) {
		jvm->searched_vmas = walk->space->count;
		return;
	}
	/* The ends of a mapping can lie outside the segment that it maps. */
	there.image = NULL;
	there.state.pc = library->start + (library->end - library->start) / 2;
	begin_walk(&java, walk, jvm);
	if (walk_locate(&there) && there.image)
		jvm_attach(&java, walk_data_address(&there, "gHotSpotVMStructs"),
			   walk_data_address(&there, "gHotSpotVMTypes"));
	jvm->counters[COUNTER_SWEPT] =
		walk_data_address(&there, "_ZN14NMethodSweeper28_total_nof_methods_reclaimedE");
	if (there.image && !walk_data_symbol(&there, "gHotSpotVMStructs"))
		jvm->status = JVM_UNKNOWN;
	/* A process that never gets ready must not take much of our time. */
	jvm->retry_after = now + MAX(RETRY_TIME, jvm->walks * (clock_ns(CLOCK_THREAD_CPUTIME_ID) - began));
}

/* Returns whether all that the walk has used still holds. What does not is forgotten. */
static bool check(struct java_walk *java)
{
	struct jvm *jvm = java->jvm;
	size_t count = java->blob_count;

	if (java->is_gone || (!count && !java->has_read_method && jvm->polled_at >= java->time))
		return true;

	struct memory_range ranges[JVM_BLOBS_IN_A_WALK + COUNTER_COUNT];
	SCOPED(free) uint8_t *headers = calloc(count + 1, BLOB_HEADER_LIMIT);

	if (!headers)
		return false;
	for (size_t i = 0; i < count; i++)
		ranges[i] = code_blob_header(java->blobs[i], headers + i * BLOB_HEADER_LIMIT);

	enum jvm_poll poll = jvm_poll(java, ranges, count + COUNTER_COUNT);
	bool holds = poll == JVM_UNCHANGED;

	java->is_gone = poll == JVM_GONE;
	for (size_t i = 0; i < count && !java->is_gone; i++)
		holds &= code_blobs_check(java, java->blobs[i], ranges[i].bytes);
	if (poll == JVM_HAS_FREED)
		java_methods_forget(jvm);
	if (!holds)
		process_memory_forget(&java->walk->spaces->memory);
	return holds;
}

static bool walk_and_check(struct walk *walk, struct jvm *jvm)
{
	const struct unwind_state first = walk->state;
	struct frame_list *list = walk->list;
	size_t depth = list->depth, text_size = list->text_size;
	struct java_walk java;
	bool is_gone = false;

	for (size_t tries = 0; tries < MOST_TRIES; tries++) {
		begin_walk(&java, walk, jvm);
		java.is_gone = is_gone;

		bool has_caller = java_frames_walk(&java);

		if (check(&java)) {
			ledger_add(walk_ledger(walk), LEFT_OUT_JAVA_NAMES, java.unnamed);
			return has_caller;
		}
		is_gone = java.is_gone;
		walk->state = first;
		list->depth = depth;
		list->text_size = text_size;
		list->is_full = false;
	}
	java_methods_add_frame(&java, NULL, -1, false);
	ledger_add(walk_ledger(walk), LEFT_OUT_JAVA_NAMES, 1);
	walk->state.ending = ENDING_NO_MEMORY;
	return false;
}

/* Empties the largest caches, until those of all JVMs fit. */
static void gc(const struct address_spaces *spaces)
{
	for (;;) {
		const struct address_space *space;
		struct jvm *largest = NULL;
		size_t sum = 0;

		MAP_FOR_EACH(&spaces->by_pid, space) {
			struct jvm *jvm = (struct jvm *)space->runtimes[RUNTIME_hotspot];

			sum += jvm ? jvm->bytes : 0;
			largest = jvm && (!largest || jvm->bytes > largest->bytes) ? jvm : largest;
		}
		if (!largest || sum <= BYTES_FOR_ALL_JVMS)
			return;
		forget(largest);
	}
}

static enum runtime_step step(struct walk *walk, struct runtime_state **state)
{
	if (walk->info)
		return STEP_DECLINED;

	struct jvm *jvm = (struct jvm *)*state;

	if (!jvm && (jvm = calloc(1, sizeof(*jvm)))) {
		jvm->state.free = free_jvm;
		*state = &jvm->state;
	}
	if (jvm && jvm->status == JVM_ABSENT && jvm->searched_vmas != walk->space->count &&
	    walk->spaces->dso_cache.now >= jvm->retry_after)
		attach(walk, jvm);
	if (!jvm || jvm->status != JVM_READY || !jvm_code_heap(jvm, walk->state.pc))
		return STEP_DECLINED;

	bool has_caller = walk_and_check(walk, jvm);

	jvm->bytes_at_last_gc = MIN(jvm->bytes_at_last_gc, jvm->bytes);
	if (jvm->bytes > jvm->bytes_at_last_gc + BYTES_BETWEEN_GCS) {
		jvm->bytes_at_last_gc = jvm->bytes;
		gc(walk->spaces);
	}
	return runtime_stepped(has_caller);
}

const struct runtime hotspot_runtime = { .step = step };
