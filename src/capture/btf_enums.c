#include "capture/btf_enums.h"

#include <bpf/btf.h>
#include <string.h>

#include "base/array.h"
#include "capture/kernel.h"

static void add_enum(struct enumerators *enumerators, const struct btf *btf, const struct btf_type *type)
{
	for (const struct btf_enum *item = btf_enum(type); item < btf_enum(type) + btf_vlen(type); item++) {
		const char *name = btf__name_by_offset(btf, item->name_off);

		if (ARRAY_RESERVE(enumerators->values, enumerators->capacity, enumerators->names.count + 2))
			enumerators->values[string_pool_intern(&enumerators->names, name, strlen(name))] =
				(uint64_t)item->val;
	}
}

static void load(struct enumerators *enumerators)
{
	struct btf *btf = btf__parse_raw(KERNEL_BTF_PATH);

	for (uint32_t id = 1; btf && id < btf__type_cnt(btf); id++)
		if (btf_is_enum(btf__type_by_id(btf, id)))
			add_enum(enumerators, btf, btf__type_by_id(btf, id));
	btf__free(btf);
	enumerators->loaded = true;
}

bool enumerators_find(void *context, const char *name, uint64_t *value)
{
	struct enumerators *enumerators = context;

	if (!enumerators->loaded)
		load(enumerators);

	uint32_t id = string_pool_find(&enumerators->names, name, strlen(name));

	if (id)
		*value = enumerators->values[id];
	return id != 0;
}

void enumerators_release(struct enumerators *enumerators)
{
	string_pool_release(&enumerators->names);
	free(enumerators->values);
}
