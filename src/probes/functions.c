#include "probes/functions.h"

#include <elfutils/libdw.h>
#include <fnmatch.h>

#include "base/error.h"
#include "probes/exits.h"
#include "probes/nearest.h"
#include "probes/registers.h"

DEFINE_SCOPED(Dwarf, dwarf_end)

struct inlined_search {
	const char *name;
	bool is_found;
};

static int check_subprogram(Dwarf_Die *function, void *context)
{
	struct inlined_search *search = context;
	const char *name = dwarf_diename(function);

	search->is_found = name && strcmp(name, search->name) == 0 && dwarf_func_inline(function) > 0;
	return search->is_found ? DWARF_CB_ABORT : DWARF_CB_OK;
}

/* Only debug information in the file itself tells. It has names without their scope. */
static bool is_inlined(const struct code_file *file, const char *name)
{
	GElf_Shdr header;
	Elf_Scn *section = elf_file_section(file->elf, ".debug_info", &header);
	SCOPED(dwarf_end)
	Dwarf *dwarf =
		section && elf_file_data(section) ? dwarf_begin_elf(file->elf, DWARF_C_READ, NULL) : NULL;
	struct inlined_search search = { strrchr(name, ':') ? strrchr(name, ':') + 1 : name, false };
	Dwarf_Die root;

	for (Dwarf_CU *unit = NULL;
	     dwarf && !search.is_found && dwarf_get_units(dwarf, unit, &unit, NULL, NULL, &root, NULL) == 0;)
		dwarf_getfuncs(&root, check_subprogram, &search, 0);
	return search.is_found;
}

static int explain_no_match(const struct code_file *file, const char *pattern, struct schedscope_error *err)
{
	struct nearest nearest = { .typo.word = pattern };

	if (is_inlined(file, pattern))
		return error_set(
			err, -EINVAL,
			"%s was inlined into its callers in %s, so there is no call to probe; probe a caller",
			pattern, file->path);
	for (size_t i = 0; i < file->functions.count; i++)
		nearest_consider(&nearest, symbol_name(&file->functions, &file->functions.items[i]));

	struct nearest_text hint = nearest_text(&nearest);

	return error_set(
		err, -EINVAL, "%s has no function '%s'%s", file->path, pattern,
		*hint.text
			? hint.text
			: "; it may be inlined or stripped. 'schedscope list --probes FILE' shows what there is");
}

/* A Go string takes two registers, for its address and its length. */
static void read_value(struct probe_point *point, size_t value, int word, int next_word)
{
	struct probe_operand operand = register_operand(word);

	operand.has_length = point->site.flags & SITE_IN_GO && next_word >= 0;
	operand.length_word = (uint8_t)next_word;
	probe_point_read(point, value, operand);
}

static int read_values(struct probe *probe, enum function_kind kind, struct schedscope_error *err)
{
	bool in_go = kind == FUNCTION_GO;

	for (size_t i = 0; i < PROBE_ARGUMENTS && probe->spec->values[i].type && kind != FUNCTION_CLONE;
	     i++) {
		const struct probe_value *value = &probe->spec->values[i];
		int word = register_of_argument(value->index, in_go);

		if (word < 0)
			return error_set(
				err, -EINVAL,
				"%s is passed on the stack, where it cannot be read; keep an earlier one",
				value->name);
		read_value(probe->points, i, word, register_of_argument(value->index + 1, in_go));
	}
	for (struct probe_point *point = probe->points; point < probe->points + probe->count; point++)
		if (point->site.kind == SITE_RETURN || point->site.kind == SITE_RETURNED)
			read_value(point, PROBE_RESULT, WORD_RESULT, register_of_argument(1, in_go));
	return 0;
}

/* Returns -EOPNOTSUPP for a function that cannot be probed. */
static int plan_function(struct probe_plan *plan, const struct code_file *file, const struct symbol *symbol,
			 struct schedscope_error *err)
{
	const char *name = symbol_name(&file->functions, symbol);
	struct probe *probe;

	if (symbol->rank == FUNCTION_INDIRECT)
		return error_set(
			err, -EOPNOTSUPP,
			"%s is an indirect function: its symbol only picks the real code, at the program's start; "
			"probe a variant, such as '__%s_*' with the debug file installed",
			name, name);

	int rc = probe_plan_add(plan, name, &probe, err);

	if (rc < 0)
		return rc;

	enum exits_result result = exits_find(probe, file, symbol->address, symbol->rank == FUNCTION_GO);

	if (result == EXITS_NO_MEMORY)
		return error_no_memory(err);
	if (result == EXITS_UNDECODABLE) {
		probe_plan_drop(plan);
		return error_set(
			err, -EOPNOTSUPP,
			"%s has code that cannot be decoded beyond doubt, so a probe could harm it; probe a caller",
			name);
	}
	if (result == EXITS_JUMP_AWAY)
		warnings_add(
			&plan->warnings,
			"%s can end by jumping to another file or through a pointer; such calls are counted as partial, and end at the jump",
			name);
	if (symbol->rank == FUNCTION_CLONE && probe_spec_wants_arguments(plan->spec))
		warnings_add(&plan->warnings,
			     "the compiler changed the arguments of %s, so they are not kept", name);
	return read_values(probe, symbol->rank, err);
}

static bool has_function(const struct code_file *file, const char *name)
{
	for (size_t i = 0; i < file->functions.count; i++)
		if (strcmp(symbol_name(&file->functions, &file->functions.items[i]), name) == 0)
			return true;
	return false;
}

/* Of several names for one address, the first that matches gets the probe. */
static int plan_matches(struct probe_plan *plan, const struct code_file *file, const char *pattern,
			bool is_exact, struct schedscope_error *err)
{
	uint64_t last = 0;
	int refusal = 0;

	for (size_t i = file->functions.count; i--;) {
		const struct symbol *symbol = &file->functions.items[i];
		const char *name = symbol_name(&file->functions, symbol);

		if (symbol->address == last ||
		    (is_exact ? strcmp(pattern, name) : fnmatch(pattern, name, 0)) != 0)
			continue;
		last = symbol->address;

		int rc = plan_function(plan, file, symbol, err);

		if (rc == -EOPNOTSUPP) {
			warnings_add(&plan->warnings, "%s", err->message);
			refusal = err->code = -EINVAL;
		} else if (rc < 0) {
			return rc;
		}
	}
	return plan->count ? 0 : refusal ? refusal : explain_no_match(file, pattern, err);
}

int functions_plan(struct probe_plan *plan, struct code_file *file, struct schedscope_error *err)
{
	SCOPED(free) char *plain = symbol_demangle(plan->spec->pattern);
	const char *pattern = plain ? plain : plan->spec->pattern;
	bool is_exact = has_function(file, pattern);
	int rc = file->decoder ? 0 : instruction_decoder_open(&file->decoder, err);

	if (rc < 0 || (rc = plan_matches(plan, file, pattern, is_exact, err)) < 0)
		return rc;
	if (is_exact && is_inlined(file, pattern))
		warnings_add(&plan->warnings,
			     "%s is also inlined into some of its callers, and those calls are not seen",
			     pattern);
	return 0;
}
