#include "capture/btf_enums.h"

#include <bpf/btf.h>
#include <string.h>

#include "base/array.h"
#include "capture/kernel.h"

static void add_enum(struct btf_enums *enums, const struct btf *btf, const struct btf_type *type)
{
	for (const struct btf_enum *item = btf_enum(type); item < btf_enum(type) + btf_vlen(type); item++) {
		const char *name = btf__name_by_offset(btf, item->name_off);

		if (ARRAY_RESERVE(enums->values, enums->capacity, enums->names.count + 2))
			enums->values[string_pool_intern(&enums->names, name, strlen(name))] =
				(uint64_t)item->val;
	}
}

static void load(struct btf_enums *enums)
{
	struct btf *btf = btf__parse_raw(KERNEL_BTF_PATH);

	for (uint32_t id = 1; btf && id < btf__type_cnt(btf); id++)
		if (btf_is_enum(btf__type_by_id(btf, id)))
			add_enum(enums, btf, btf__type_by_id(btf, id));
	btf__free(btf);
	enums->loaded = true;
}

bool btf_enums_find(void *context, const char *name, uint64_t *value)
{
	struct btf_enums *enums = context;

	if (!enums->loaded)
		load(enums);

	uint32_t id = string_pool_find(&enums->names, name, strlen(name));

	if (id)
		*value = enums->values[id];
	return id != 0;
}

void btf_enums_release(struct btf_enums *enums)
{
	string_pool_release(&enums->names);
	free(enums->values);
}
