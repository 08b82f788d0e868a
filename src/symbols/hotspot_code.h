/* The blobs of HotSpot's code cache: compiled methods, the interpreter and stubs. */
#pragma once

#include "symbols/hotspot_vm.h"

enum blob_kind {
	BLOB_STUB,
	BLOB_INTERPRETER,
	BLOB_COMPILED,
	BLOB_NATIVE_CALL /* It leads from Java to a native method. */
};

struct code_blob {
	uint64_t start; /* That of its block in the heap. */
	uint64_t end;
	uint64_t code;
	enum blob_kind kind;
	uint32_t frame_size;
	uint64_t frame_complete; /* Its prologue ends at this address. */
	uint64_t method;
	uint64_t deopt_handlers[2];
	uint32_t
		original_pc; /* Where a frame keeps its pc, when that has been replaced by a deopt handler. */
	char name[48];

	uint32_t compile_id;
	uint64_t fingerprint;
	uint64_t since;
	uint64_t checked_at;
	uint64_t last_walk;
	struct code_blob *next_dropped;

	/* The tables are the methods that it has inlined, then their scopes, and then the pcs that have one.
	 */
	uint32_t scopes;
	uint32_t pcs;
	uint32_t tables_size;
	uint8_t tables[];
};

/* Returns NULL if no blob is there. The result lasts until the next walk. */
struct code_blob *code_blobs_find(struct java_walk *java, uint64_t address);

/* Returns whether the blob can be taken to have been there when the stack was. */
bool code_blob_is_older(const struct java_walk *java, const struct code_blob *blob);

enum {
	BLOB_HEADER_LIMIT = 448
};

/* Returns the range that tells whether the blob is still there. */
struct memory_range code_blob_header(const struct code_blob *blob, void *bytes);

/* Returns whether the header is still the blob's. If not, the blob is dropped. */
bool code_blobs_check(struct java_walk *java, struct code_blob *blob, const uint8_t *header);

void code_blobs_free_dropped(struct jvm *jvm);
void code_blobs_forget(struct jvm *jvm);
