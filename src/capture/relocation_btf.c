#include "capture/relocation_btf.h"

#include <stdlib.h>
#include <string.h>

#include "base/macros.h"
#include "base/string_pool.h"

struct copier {
	const struct btf *kernel;
	struct btf *copy;
	uint32_t *new_ids; /* By the kernel's id; 0 until the type has been copied. */
	bool has_failed;
};

/* Returns the length of the name by which libbpf matches the type, which ends before any "___", or 0. */
static size_t matched_name(const struct btf *btf, const struct btf_type *type, const char **name)
{
	if (!btf_is_composite(type) && !btf_is_any_enum(type) && !btf_is_typedef(type))
		return 0;
	*name = btf__name_by_offset(btf, type->name_off);

	const char *flavour = strstr(*name, "___");

	return flavour ? (size_t)(flavour - *name) : strlen(*name);
}

/* The copy still refers to other types by the kernel's ids. */
static uint32_t copy_type(struct copier *copier, uint32_t id)
{
	if (id && !copier->new_ids[id]) {
		int added = btf__add_type(copier->copy, copier->kernel, btf__type_by_id(copier->kernel, id));

		copier->has_failed |= added < 0;
		copier->new_ids[id] = (uint32_t)MAX(added, 0);
	}
	return copier->new_ids[id];
}

/* Returns where a copied type keeps its nth reference to another, or NULL after the last. */
static uint32_t *reference_of(const struct btf *copy, uint32_t id, int n)
{
	struct btf_type *type = (struct btf_type *)btf__type_by_id(copy, id);

	if (btf_is_composite(type))
		return n < btf_vlen(type) ? &btf_members(type)[n].type : NULL;
	if (btf_is_array(type) && n < 2)
		return n ? &btf_array(type)->index_type : &btf_array(type)->type;
	return !n && (btf_is_typedef(type) || btf_is_mod(type)) ? &type->type : NULL;
}

/* To libbpf all pointers are alike, so what they point to is left out. Adding a type can move the others. */
static void copy_references(struct copier *copier, uint32_t id)
{
	struct btf_type *type = (struct btf_type *)btf__type_by_id(copier->copy, id);

	if (btf_is_ptr(type))
		type->type = 0;
	for (int n = 0; reference_of(copier->copy, id, n); n++) {
		uint32_t new_id = copy_type(copier, *reference_of(copier->copy, id, n));

		*reference_of(copier->copy, id, n) = new_id;
	}
}

static void copy_namesakes(struct copier *copier, const struct btf *programs)
{
	struct string_pool names = { 0 };
	const char *name;

	for (uint32_t id = 1; id < btf__type_cnt(programs); id++) {
		size_t length = matched_name(programs, btf__type_by_id(programs, id), &name);

		copier->has_failed |= length && !string_pool_intern(&names, name, length);
	}
	for (uint32_t id = 1, count = btf__type_cnt(copier->kernel); id < count; id++) {
		size_t length = matched_name(copier->kernel, btf__type_by_id(copier->kernel, id), &name);

		if (length && string_pool_find(&names, name, length))
			copy_type(copier, id);
	}
	string_pool_release(&names);
}

struct btf *relocation_btf_new(const struct btf *kernel, const struct btf *programs)
{
	SCOPED(free) uint32_t *new_ids = calloc(btf__type_cnt(kernel), sizeof(*new_ids));
	struct copier copier = { kernel, new_ids ? btf__new_empty() : NULL, new_ids, false };

	if (!copier.copy)
		return NULL;
	copy_namesakes(&copier, programs);
	for (uint32_t id = 1; id < btf__type_cnt(copier.copy); id++)
		copy_references(&copier, id);
	if (!copier.has_failed)
		return copier.copy;
	btf__free(copier.copy);
	return NULL;
}
