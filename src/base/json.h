/* Writes JSON as it goes, since an export can be larger than memory. A key is NULL inside an array. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

/* Start with only `out` set. */
struct json {
	FILE *out;
	bool needs_comma;
	bool is_one_line; /* Can be set too. Otherwise the items of an array get a line each. */
};

void json_begin_object(struct json *json, const char *key);
void json_end_object(struct json *json);
void json_begin_array(struct json *json, const char *key);
void json_end_array(struct json *json);

/* NULL becomes null, and bytes that are not UTF-8 become U+FFFD. The output is ASCII. */
void json_string(struct json *json, const char *key, const char *text);
void json_uint(struct json *json, const char *key, uint64_t value);
void json_int(struct json *json, const char *key, int64_t value);
void json_double(struct json *json, const char *key, double value); /* null unless it is finite. */
void json_bool(struct json *json, const char *key, bool value);

/* Writes value / 1000, exactly. */
void json_thousandths(struct json *json, const char *key, uint64_t value);
