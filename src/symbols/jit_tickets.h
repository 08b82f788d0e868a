/* The addresses of one process whose names may yet be written. See event/late_name.h. */
#pragma once

#include "symbols/jit_compilers.h"
#include "symbols/jit_file.h"

/* All that is known of one process's generated code. */
struct jit {
	struct runtime_state state;
	struct address_spaces *spaces;
	const struct jit_compiler *compiler;
	struct jit_file file;
	struct jit_code code;
	struct map tickets; /* By address. */
	uint64_t tried_at;  /* When the file was last asked for. */
	bool is_advised;
	bool lacks_names;
	bool saw_interpreter;
	bool saw_interpreted_function;
};

/* Returns the ticket of a frame that was taken for `function`, which can be NULL; or 0 if there is no room.
 */
uint32_t jit_tickets_take(struct jit *jit, uint64_t address, uint64_t time,
			  const struct jit_function *function);

/* Gives their late names to the tickets whose time the file now covers, or to all that it can if `is_last`.
 */
void jit_tickets_redeem(struct jit *jit, bool is_last);
