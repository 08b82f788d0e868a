#include "base/json.h"

#include <inttypes.h>
#include <math.h>

#include "base/text.h"

static void put_character(FILE *out, uint32_t character)
{
	if (character == '"' || character == '\\')
		fprintf(out, "\\%c", (int)character);
	else if (character >= ' ' && character <= '~')
		fputc((int)character, out);
	else if (character <= 0xffff)
		fprintf(out, "\\u%04x", character);
	else
		fprintf(out, "\\u%04x\\u%04x", 0xd800 + ((character - 0x10000) >> 10),
			0xdc00 + (character & 0x3ff));
}

static void put_string(FILE *out, const char *text)
{
	fputc('"', out);
	while (*text) {
		uint32_t character;
		size_t length = text_decode_utf8(text, &character);

		put_character(out, length ? character : 0xfffd);
		text += length ? length : 1;
	}
	fputc('"', out);
}

static void begin_value(struct json *json, const char *key)
{
	if (json->needs_comma)
		fputs(key || json->is_one_line ? ", " : ",\n", json->out);
	json->needs_comma = true;
	if (key) {
		put_string(json->out, key);
		fputs(": ", json->out);
	}
}

static void begin(struct json *json, const char *key, char bracket)
{
	begin_value(json, key);
	fputc(bracket, json->out);
	json->needs_comma = false;
}

void json_begin_object(struct json *json, const char *key)
{
	begin(json, key, '{');
}

void json_begin_array(struct json *json, const char *key)
{
	begin(json, key, '[');
}

void json_end_object(struct json *json)
{
	fputc('}', json->out);
	json->needs_comma = true;
}

void json_end_array(struct json *json)
{
	fputc(']', json->out);
	json->needs_comma = true;
}

void json_string(struct json *json, const char *key, const char *text)
{
	begin_value(json, key);
	if (text)
		put_string(json->out, text);
	else
		fputs("null", json->out);
}

void json_uint(struct json *json, const char *key, uint64_t value)
{
	begin_value(json, key);
	fprintf(json->out, "%" PRIu64, value);
}

void json_int(struct json *json, const char *key, int64_t value)
{
	begin_value(json, key);
	fprintf(json->out, "%" PRId64, value);
}

void json_double(struct json *json, const char *key, double value)
{
	begin_value(json, key);
	fputs(isfinite(value) ? text_number(value).text : "null", json->out);
}

void json_bool(struct json *json, const char *key, bool value)
{
	begin_value(json, key);
	fputs(value ? "true" : "false", json->out);
}

void json_thousandths(struct json *json, const char *key, uint64_t value)
{
	begin_value(json, key);
	fprintf(json->out, "%" PRIu64 ".%03" PRIu64, value / 1000, value % 1000);
}
