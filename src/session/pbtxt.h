/* Protobuf's text format, without a schema: a tree of named values and blocks. */
#pragma once

#include <schedscope/common.h>

#include "base/string_pool.h"

struct pbtxt_node {
	const char *key;
	const char *value; /* NULL for a block. A list becomes a node for each element. */
	size_t end;	   /* Its children follow it, up to this index. */
	uint32_t line;
	uint32_t column;
};

/* A zeroed struct is empty. */
struct pbtxt {
	struct pbtxt_node *nodes; /* The first is the whole text, as a block. */
	size_t count;
	size_t capacity;
	struct string_pool strings;
};

/* An error starts with "LINE:COLUMN: ". */
int pbtxt_parse(struct pbtxt *tree, const char *text, struct schedscope_error *err);

#define PBTXT_FOR_EACH(tree, block, child)                                                                   \
	for (const struct pbtxt_node *child = (block) + 1; child < (tree)->nodes + (block)->end;             \
	     child = (tree)->nodes + child->end)

/* Returns the block's last value with that key, or NULL. */
const struct pbtxt_node *pbtxt_find(const struct pbtxt *tree, const struct pbtxt_node *block,
				    const char *key);

void pbtxt_release(struct pbtxt *tree);
