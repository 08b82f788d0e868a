#include "probes/values.h"

#include <inttypes.h>

#define LARGEST_EXACT (INT64_C(1) << 53)

/* A section's numbers are doubles, so one that those would round stays text. */
static void set_number(struct app_builder_value *out, char *digits, size_t size, enum value_type type,
		       const struct probe_operand *operand, uint64_t word)
{
	bool is_narrow = type == TYPE_INT || type == TYPE_UINT;
	bool is_signed = type == TYPE_NATURAL ? operand->is_signed : type == TYPE_INT || type == TYPE_LONG;
	unsigned unused = 64 - 8 * MIN(operand->size, is_narrow ? 4U : 8U);
	int64_t as_signed = (int64_t)(word << unused) >> unused;
	uint64_t as_unsigned = word << unused >> unused;

	if (type != TYPE_HEX && (is_signed ? as_signed >= -LARGEST_EXACT && as_signed <= LARGEST_EXACT
					   : as_unsigned <= LARGEST_EXACT)) {
		out->number = is_signed ? (double)as_signed : (double)as_unsigned;
		out->status = VALUE_NUMBER;
		return;
	}
	if (is_signed)
		snprintf(digits, size, "%" PRId64, as_signed);
	else
		snprintf(digits, size, type == TYPE_HEX ? "0x%" PRIx64 : "%" PRIu64, as_unsigned);
	out->text = app_text_of(digits);
}

void probe_values_add(struct probe_values *values, const struct probe_point *point,
		      const struct probe_hit *hit)
{
	const struct probe_value *wanted = point->probe->spec->values;
	size_t texts = 0;

	for (size_t i = 0; i < PROBE_VALUES; i++) {
		const struct probe_operand *operand = &point->site.operands[i];

		if (!wanted[i].type || (i == PROBE_RESULT) == probe_site_begins(&point->site))
			continue;

		struct app_builder_value *value = &values->items[values->count++];
		const char *text = operand->is_text ? hit->texts[texts++] : NULL;

		*value = (struct app_builder_value){ .name = app_text_of(wanted[i].name),
						     .status = VALUE_TEXT };
		if (!(hit->known & 1U << i))
			value->status = VALUE_MISSING;
		else if (text)
			value->text = (struct app_text){ (const uint8_t *)text,
							 strnlen(text, PROBE_TEXT_SIZE - 1) };
		else
			set_number(value, values->digits[i], sizeof(values->digits[i]), wanted[i].type,
				   operand, hit->values[i]);
	}
}

void probe_values_add_number(struct probe_values *values, const char *name, uint64_t number)
{
	values->items[values->count++] =
		(struct app_builder_value){ app_text_of(name), .number = (double)number };
}
