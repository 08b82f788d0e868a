#include "capture/btf_enums.h"

#include <bpf/btf.h>
#include <string.h>

#include "base/array.h"
#include "capture/kernel.h"

static void add_enum(struct btf_enums *btf_enums, const struct btf *btf, const struct btf_type *type)
{
	for (const struct btf_enum *item = btf_enum(type); item < btf_enum(type) + btf_vlen(type); item++) {
		const char *name = btf__name_by_offset(btf, item->name_off);

		if (ARRAY_RESERVE(btf_enums->values, btf_enums->capacity, btf_enums->names.count + 2))
			btf_enums->values[string_pool_intern(&btf_enums->names, name, strlen(name))] =
				(uint64_t)item->val;
	}
}

static void load(struct btf_enums *btf_enums)
{
	struct btf *btf = btf__parse_raw(KERNEL_BTF_PATH);

	for (uint32_t id = 1; btf && id < btf__type_cnt(btf); id++)
		if (btf_is_enum(btf__type_by_id(btf, id)))
			add_enum(btf_enums, btf, btf__type_by_id(btf, id));
	btf__free(btf);
	btf_enums->loaded = true;
}

bool btf_enums_find(void *context, const char *name, uint64_t *value)
{
	struct btf_enums *btf_enums = context;

	if (!btf_enums->loaded)
		load(btf_enums);

	uint32_t id = string_pool_find(&btf_enums->names, name, strlen(name));

	if (id)
		*value = btf_enums->values[id];
	return id != 0;
}

void btf_enums_release(struct btf_enums *btf_enums)
{
	string_pool_release(&btf_enums->names);
	free(btf_enums->values);
}
