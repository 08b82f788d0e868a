#include "capture/probe_kernel.h"

#include <fnmatch.h>

#include "base/error.h"
#include "probes/nearest.h"
#include "probes/registers.h"

enum {
	MOST_MATCHES = 32 /* Each gets programs of its own, which take a while to load. */
};

/* Returns false for a type that does not fit one word. */
static bool describe_type(const struct btf *btf, uint32_t id, struct probe_operand *operand)
{
	int resolved = btf__resolve_type(btf, id);
	const struct btf_type *type = resolved > 0 ? btf__type_by_id(btf, (uint32_t)resolved) : NULL;
	int64_t size = btf__resolve_size(btf, id);

	if (!type || size <= 0 || size > (int64_t)sizeof(uint64_t))
		return false;
	operand->size = (uint8_t)size;
	operand->is_signed = btf_is_int(type) && btf_int_encoding(type) & BTF_INT_SIGNED;
	return true;
}

/* fentry has the arguments in a row, with the return value after them. */
static int read_values(struct probe *probe, const struct btf *btf, const struct btf_type *prototype,
		       bool by_fentry, struct schedscope_error *err)
{
	unsigned count = btf_vlen(prototype);
	bool is_plain = true;

	for (unsigned i = 0; i < count; i++)
		is_plain &= describe_type(btf, btf_params(prototype)[i].type, &(struct probe_operand){ 0 });
	for (size_t i = 0; i < PROBE_VALUES; i++) {
		const struct probe_value *value = &probe->spec->values[i];
		bool is_result = i == PROBE_RESULT;
		int word = by_fentry   ? (int)(is_result ? count : value->index)
			   : is_result ? WORD_RESULT
				       : register_of_argument(value->index, false);
		struct probe_operand operand = register_operand(word);

		if (!value->type)
			continue;
		if (!is_plain || word < 0 || (!is_result && value->index >= count) ||
		    !describe_type(btf,
				   is_result ? prototype->type : btf_params(prototype)[value->index].type,
				   &operand))
			return error_set(err, -EINVAL,
					 "the kernel's %s has no %s that can be read; leave that out",
					 probe->name, value->name);
		probe_point_read(&probe->points[is_result], i, operand);
	}
	return 0;
}

static int attach_function(struct probe_programs *programs, const struct probe_spec *spec,
			   const struct btf *btf, const struct btf_type *function,
			   struct schedscope_error *err)
{
	struct probe_plan plan = { .spec = spec };
	struct probe *probe;
	int rc = probe_plan_add(&plan, btf__name_by_offset(btf, function->name_off), &probe, err);

	if (rc < 0)
		return rc;

	bool by_fentry = probe_programs_can_fentry(programs, probe->name);

	if (!probe_add_point(probe, SITE_BEGIN, 0) || !probe_add_point(probe, SITE_END, 0))
		rc = error_no_memory(err);
	if (rc < 0 ||
	    (rc = read_values(probe, btf, btf__type_by_id(btf, function->type), by_fentry, err)) < 0) {
		probes_free(probe);
		return rc;
	}
	probe->points[0].site.flags = probe->points[1].site.flags = SITE_IN_KERNEL;
	return probe_programs_add_in_kernel(programs, probe, by_fentry, err);
}

static int find_matches(const struct btf *btf, const char *pattern, const struct btf_type **matches,
			struct schedscope_error *err)
{
	struct nearest nearest = { .typo.word = pattern };
	int count = 0;

	for (uint32_t id = 1; id < btf__type_cnt(btf); id++) {
		const struct btf_type *type = btf__type_by_id(btf, id);
		const char *name = btf__name_by_offset(btf, type->name_off);

		if (!btf_is_func(type))
			continue;
		if (fnmatch(pattern, name, 0) != 0)
			nearest_consider(&nearest, name);
		else if (count == MOST_MATCHES)
			return error_set(err, -EINVAL,
					 "'%s' matches more than the limit of %d kernel functions; narrow it",
					 pattern, MOST_MATCHES);
		else
			matches[count++] = type;
	}
	return count ? count
		     : error_set(err, -EINVAL,
				 "the kernel has no function '%s', or has inlined it, or it is a module's%s",
				 pattern, nearest_text(&nearest).text);
}

int probe_kernel_attach(struct probe_programs *programs, const struct probe_spec *spec,
			struct warnings *warnings, struct schedscope_error *err)
{
	SCOPED(btf__free) struct btf *btf = NULL;
	const struct btf_type *matches[MOST_MATCHES];
	int rc = kernel_read_btf(&btf, err),
	    count = rc < 0 ? rc : find_matches(btf, spec->pattern, matches, err);
	bool has_any = false;

	for (int i = 0; i < count; i++) {
		rc = attach_function(programs, spec, btf, matches[i], err);
		has_any |= rc == 0;
		if (rc < 0)
			warnings_add(warnings, "%s", err->message);
	}
	return count < 0 ? count : has_any ? 0 : rc;
}
