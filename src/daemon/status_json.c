/* The status as one JSON object, with a member for each field. */
#include "base/clock.h"
#include "base/json.h"
#include "daemon/status_forms.h"

static void write_fields(struct json *json, const struct status_fields *fields)
{
	for (const struct status_field *field = fields->items; field->key; field++) {
		if (field->is_unlisted)
			continue;
		if (field->unit == STATUS_TEXT)
			json_string(json, field->key, field->text);
		else
			json_uint(json, field->key,
				  field->unit == STATUS_WALL_TIME ? field->value / NS_PER_MS : field->value);
	}
}

void status_write_json(const struct status *status, FILE *out)
{
	struct status_fields fields = status_describe(status);
	struct json json = { .out = out };

	json_begin_object(&json, NULL);
	write_fields(&json, &fields);
	ledger_write_json(&status->left_out, &json);
	json_begin_array(&json, "triggers");
	for (size_t i = 0; i < status->options->trigger_count; i++) {
		fields = status_describe_trigger(status, i);
		json_begin_object(&json, NULL);
		write_fields(&json, &fields);
		json_end_object(&json);
	}
	json_end_array(&json);
	json_end_object(&json);
	fputc('\n', out);
}
