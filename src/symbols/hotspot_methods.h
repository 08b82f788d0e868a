/* The names and line tables of Java methods, by the address of HotSpot's Method. */
#pragma once

#include "symbols/hotspot_vm.h"

#define JAVA_FILE "[java]"

struct java_method {
	uint64_t code;	     /* The address of its bytecodes. */
	uint64_t good_until; /* It is read again for a stack that is taken after this time. */
	uint32_t code_size;
	uint32_t max_stack;
	uint64_t loader_since; /* Its class loader has existed from this time. It is 0 for one that never
				  ends. */
	const char *source;    /* NULL if the class does not say. */
	const uint8_t *lines;
	size_t lines_size;
	char name[];
};

/* Returns NULL if no method is there. The result lasts until the next walk. */
struct java_method *java_methods_find(struct java_walk *java, uint64_t address);

/*
 * Adds the method's frame, with the line of bytecode `index` unless that is negative. The frame gets no name
 * if `method` is NULL, or may have come to its address after the stack was taken.
 */
void java_methods_add_frame(struct java_walk *java, struct java_method *method, int64_t index,
			    bool is_inlined);

void java_methods_forget(struct jvm *jvm);
