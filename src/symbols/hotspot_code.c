#include "symbols/hotspot_code.h"

#include <string.h>

#include "base/array.h"
#include "base/clock.h"

enum {
	FREE_SEGMENT = 0xff,
	MOST_HOPS = 256,
	/* A compilation gets its id when it is asked for, and that many can be waiting. */
	RECENT_COMPILATIONS = 2048,
	LARGEST_FRAME_WORDS = 1 << 16,
	LARGEST_TABLES = 4 << 20
};

static uint64_t header_number(const uint8_t *header, uint64_t offset, size_t size)
{
	uint64_t value = 0;

	if (offset <= BLOB_HEADER_LIMIT - size)
		memcpy(&value, header + offset, size);
	return value;
}

/* The header is the block's, which the blob follows. */
static uint64_t field(const struct jvm *jvm, const uint8_t *header, uint64_t offset, size_t size)
{
	return header_number(header, jvm->at.block_header_size + offset, size);
}

static bool is_nmethod(const struct code_blob *blob)
{
	return blob->kind == BLOB_COMPILED || blob->kind == BLOB_NATIVE_CALL;
}

/* Each compilation has an id of its own. A block that has been freed keeps that, but is no longer used. */
static uint64_t fingerprint(const struct jvm *jvm, const struct code_blob *blob, const uint8_t *header)
{
	uint64_t id = is_nmethod(blob) ? field(jvm, header, jvm->at.nmethod_id, sizeof(uint32_t)) : 0;

	return map_mix(id << 32 | field(jvm, header, jvm->at.blob_size, sizeof(uint32_t))) ^
	       map_mix(field(jvm, header, jvm->at.blob_name, sizeof(uint64_t))) ^
	       header_number(header, jvm->at.block_is_used, 1);
}

static uint64_t find_block(struct java_walk *java, uint64_t address)
{
	const struct code_heap *heap = jvm_code_heap(java->jvm, address);
	uint64_t segment = heap ? (address - heap->start) >> heap->segment_bits : 0;
	uint8_t back;

	for (size_t hops = 0; heap && hops < MOST_HOPS; hops++, segment -= back) {
		if (!jvm_read(java, heap->segments + segment, &back, 1) || back == FREE_SEGMENT ||
		    back > segment)
			break;
		if (!back)
			return heap->start + (segment << heap->segment_bits);
	}
	return 0;
}

static enum blob_kind kind_of(const char *name)
{
	if (strcmp(name, "nmethod") == 0)
		return BLOB_COMPILED;
	if (strcmp(name, "native nmethod") == 0)
		return BLOB_NATIVE_CALL;
	return strcmp(name, "Interpreter") == 0 ? BLOB_INTERPRETER : BLOB_STUB;
}

/* Returns the address of the tables, or 0 if they make no sense. */
static uint64_t describe_nmethod(const struct jvm *jvm, const uint8_t *header, struct code_blob *blob)
{
	const struct jvm_layout *at = &jvm->at;
	uint64_t base = blob->start + at->block_header_size;
	uint64_t first = field(jvm, header, at->nmethod_metadata, sizeof(uint32_t));
	uint64_t scopes = field(jvm, header, at->nmethod_scopes, sizeof(uint64_t)) - base;
	uint64_t pcs = field(jvm, header, at->nmethod_pcs, sizeof(uint32_t));
	uint64_t end = field(jvm, header, at->nmethod_pcs_end, sizeof(uint32_t));

	blob->compile_id = (uint32_t)field(jvm, header, at->nmethod_id, sizeof(uint32_t));
	blob->method = field(jvm, header, at->nmethod_method, sizeof(uint64_t));
	if (blob->kind != BLOB_COMPILED || first > scopes || scopes > pcs || pcs > end ||
	    end - first > LARGEST_TABLES)
		return 0;
	blob->deopt_handlers[0] = field(jvm, header, at->nmethod_deopt, sizeof(uint64_t));
	blob->deopt_handlers[1] = field(jvm, header, at->nmethod_handle_deopt, sizeof(uint64_t));
	blob->original_pc = (uint32_t)field(jvm, header, at->nmethod_original_pc, sizeof(uint32_t));
	blob->scopes = (uint32_t)(scopes - first);
	blob->pcs = (uint32_t)(pcs - first);
	blob->tables_size = (uint32_t)(end - first);
	return base + first;
}

static bool describe(struct java_walk *java, const uint8_t *header, struct code_blob *blob)
{
	const struct jvm *jvm = java->jvm;
	const struct jvm_layout *at = &jvm->at;
	uint64_t words = field(jvm, header, at->blob_frame_words, sizeof(uint32_t));
	int32_t complete = (int32_t)field(jvm, header, at->blob_frame_complete, sizeof(uint32_t));

	blob->end = blob->start + at->block_header_size + field(jvm, header, at->blob_size, sizeof(uint32_t));
	blob->code = field(jvm, header, at->blob_code, sizeof(uint64_t));
	blob->frame_size = words < LARGEST_FRAME_WORDS ? (uint32_t)(words * sizeof(uint64_t)) : 0;
	blob->frame_complete = blob->code + (uint32_t)MAX(complete, 0);
	if (!header_number(header, at->block_is_used, 1) || blob->code <= blob->start ||
	    blob->code > blob->end ||
	    !jvm_read(java, field(jvm, header, at->blob_name, sizeof(uint64_t)), blob->name, 1))
		return false;
	/* A long name is cut. */
	process_memory_read_text(java->walk, field(jvm, header, at->blob_name, sizeof(uint64_t)), blob->name,
				 sizeof(blob->name) - 1);
	blob->kind = kind_of(blob->name);
	blob->fingerprint = fingerprint(jvm, blob, header);
	return true;
}

static struct code_blob *read_blob(struct java_walk *java, uint64_t address)
{
	struct code_blob found = { .start = find_block(java, address), .since = java->now };
	uint8_t header[BLOB_HEADER_LIMIT] = { 0 };
	size_t in_page = STACK_PAGE_SIZE - found.start % STACK_PAGE_SIZE;

	/* A small stub can be the last thing in its heap. */
	if (!found.start ||
	    (!jvm_read(java, found.start, header, sizeof(header)) &&
	     !jvm_read(java, found.start, header, MIN(in_page, sizeof(header)))) ||
	    !describe(java, header, &found) || address >= found.end)
		return NULL;

	uint64_t tables = is_nmethod(&found) ? describe_nmethod(java->jvm, header, &found) : 0;
	struct code_blob *blob = malloc(sizeof(found) + found.tables_size);

	if (blob && jvm_read(java, tables, blob->tables, found.tables_size))
		return memcpy(blob, &found, offsetof(struct code_blob, tables));
	free(blob);
	return NULL;
}

static size_t first_ending_after(const struct jvm *jvm, uint64_t address)
{
	return PARTITION_POINT(i, jvm->blob_count, jvm->blobs[i]->end <= address);
}

/* The walk may still hold the blob, so it is freed later. */
static void drop(struct java_walk *java, size_t index)
{
	struct jvm *jvm = java->jvm;
	struct code_blob *blob = jvm->blobs[index];

	/* It was in use so lately that a stack may have been taken in it. */
	if (blob->checked_at + NS_PER_S > java->time)
		jvm->code_freed_until = java->now;
	blob->next_dropped = jvm->dropped_blobs;
	jvm->dropped_blobs = blob;
	jvm->bytes -= sizeof(*blob) + blob->tables_size;
	memmove(jvm->blobs + index, jvm->blobs + index + 1,
		(--jvm->blob_count - index) * sizeof(struct code_blob *));
}

static struct code_blob *add_blob(struct java_walk *java, uint64_t address)
{
	struct jvm *jvm = java->jvm;
	struct code_blob *blob = ARRAY_RESERVE(jvm->blobs, jvm->blob_capacity, jvm->blob_count + 1)
					 ? read_blob(java, address)
					 : NULL;

	if (!blob)
		return NULL;

	size_t index = first_ending_after(jvm, blob->start);

	while (index < jvm->blob_count && jvm->blobs[index]->start < blob->end)
		drop(java, index);
	memmove(jvm->blobs + index + 1, jvm->blobs + index,
		(jvm->blob_count++ - index) * sizeof(struct code_blob *));
	jvm->bytes += sizeof(*blob) + blob->tables_size;
	jvm->newest_id = MAX(jvm->newest_id, blob->compile_id);
	return jvm->blobs[index] = blob;
}

struct code_blob *code_blobs_find(struct java_walk *java, uint64_t address)
{
	struct jvm *jvm = java->jvm;
	size_t index = first_ending_after(jvm, address);
	struct code_blob *blob =
		index < jvm->blob_count && jvm->blobs[index]->start <= address ? jvm->blobs[index] : NULL;

	if (!blob && !java->is_gone)
		blob = add_blob(java, address);
	if (!blob || blob->checked_at >= java->time || blob->last_walk == jvm->walks)
		return blob;
	if (java->blob_count == JVM_BLOBS_IN_A_WALK) {
		java->walk->list->is_full = true;
		return NULL;
	}
	blob->last_walk = jvm->walks;
	return java->blobs[java->blob_count++] = blob;
}

bool code_blob_is_older(const struct java_walk *java, const struct code_blob *blob)
{
	if (java->is_gone)
		return java->time >= blob->since && java->time < blob->checked_at + NS_PER_S;
	return java->time >= blob->since ||
	       blob->compile_id + (uint64_t)RECENT_COMPILATIONS < java->jvm->newest_id;
}

struct memory_range code_blob_header(const struct code_blob *blob, void *bytes)
{
	return (struct memory_range){ .address = blob->start,
				      .bytes = bytes,
				      .size = MIN(blob->end - blob->start, BLOB_HEADER_LIMIT) };
}

bool code_blobs_check(struct java_walk *java, struct code_blob *blob, const uint8_t *header)
{
	size_t index = first_ending_after(java->jvm, blob->start);

	if (index == java->jvm->blob_count || java->jvm->blobs[index] != blob)
		return false;
	if (fingerprint(java->jvm, blob, header) == blob->fingerprint) {
		blob->checked_at = java->now;
		return true;
	}
	drop(java, index);
	return false;
}

void code_blobs_free_dropped(struct jvm *jvm)
{
	while (jvm->dropped_blobs) {
		struct code_blob *blob = jvm->dropped_blobs;

		jvm->dropped_blobs = blob->next_dropped;
		free(blob);
	}
}

void code_blobs_forget(struct jvm *jvm)
{
	code_blobs_free_dropped(jvm);
	for (size_t i = 0; i < jvm->blob_count; i++) {
		jvm->bytes -= sizeof(struct code_blob) + jvm->blobs[i]->tables_size;
		free(jvm->blobs[i]);
	}
	free(MOVE(jvm->blobs));
	jvm->blob_count = jvm->blob_capacity = 0;
}
