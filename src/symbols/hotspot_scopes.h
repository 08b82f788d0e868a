/* Which methods, inlined ones included, a place in compiled code belongs to. */
#pragma once

#include "symbols/hotspot_code.h"

/* Returns whether a call from this compiled method to another Java method can return to the address. */
bool java_scopes_have_call(const struct code_blob *blob, uint64_t address);

/* Adds the frames of the instruction that ends at or after `address`. `is_call`: a call returns there. */
void java_scopes_add_frames(struct java_walk *java, const struct code_blob *blob, uint64_t address,
			    bool is_call);
