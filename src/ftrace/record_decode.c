#include "ftrace/record_decode.h"

#include <arpa/inet.h>
#include <inttypes.h>
#include <sys/sysmacros.h>

#include <schedscope/ftrace.h>

#include "base/cpu_list.h"
#include "event/tracepoint_builder.h"
#include "tracepoint_records.h"

enum {
	KERNEL_MINOR_BITS = 20,
	MASK_WORDS = 128,
	TYPED_ARRAY_LIMIT = 8
};

struct bytes {
	const uint8_t *data;
	size_t size;
};

static enum field_kind kind_of(const struct format_field *field)
{
	if (field->shape >= SHAPE_TEXT)
		return FIELD_TEXT;
	if (field_is_symbol(field))
		return FIELD_SYMBOL;
	if (field->shape == SHAPE_DEVICE)
		return FIELD_DEVICE;
	return field->is_signed ? FIELD_SIGNED : field->shape == SHAPE_HEX ? FIELD_HEX : FIELD_UNSIGNED;
}

static bool fits_message(const struct format_field *field, enum schedscope_ftrace_type type)
{
	if (type == SCHEDSCOPE_FTRACE_UINT64_ARRAY)
		return field->shape == SHAPE_ARRAY && field->storage == STORED_IN_PLACE &&
		       field->size / field->element_size <= TYPED_ARRAY_LIMIT;
	if (type == SCHEDSCOPE_FTRACE_STRING)
		return field->shape == SHAPE_TEXT;
	return type != SCHEDSCOPE_FTRACE_NONE && type != SCHEDSCOPE_FTRACE_BYTES && field->shape < SHAPE_TEXT;
}

bool record_decoder_init(struct record_decoder *decoder, struct format *format,
			 struct tracepoint_catalog catalog)
{
	struct tracepoint_type *type = tracepoint_type_get(catalog, format->name, strlen(format->name));
	const struct schedscope_ftrace_event *message = type ? schedscope_ftrace_event_by_id(type->id) : NULL;

	*decoder = (struct record_decoder){ format, type, message != NULL, malloc(format->field_count + 1) };
	if (!type || !decoder->places)
		return false;
	type->group = format->group;
	for (size_t i = 0; i < format->field_count; i++) {
		struct format_field *field = &format->fields[i];
		struct tracepoint_field *target =
			tracepoint_field_get(catalog, type, field->name, strlen(field->name), FIELD_TEXT);

		if (!target)
			return false;
		decoder->places[i] = (uint8_t)(target - type->fields);
		decoder->typed =
			message && decoder->typed && fits_message(field, message->fields[target->id].type);
		target->kind = field->shape == SHAPE_ARRAY ? FIELD_HEX : kind_of(field);
		free(target->names);
		target->names = MOVE(field->names);
	}
	return true;
}

static void put_cpus(struct tracepoint_builder *builder, struct bytes bytes)
{
	uint64_t mask[MASK_WORDS] = { 0 };
	char list[CPU_LIST_SIZE(MASK_WORDS)];

	bytes.size = MIN(bytes.size, sizeof(mask));
	memcpy(mask, bytes.data, bytes.size);
	tracepoint_builder_put_bytes(builder, list, cpu_list_format(mask, (uint32_t)bytes.size * 8, list));
}

static bool put_address(struct tracepoint_builder *builder, int family, struct bytes bytes,
			const char *before, const char *after)
{
	char text[INET6_ADDRSTRLEN];

	if (bytes.size < (family == AF_INET ? sizeof(struct in_addr) : sizeof(struct in6_addr)))
		return false;
	tracepoint_builder_put(builder, "%s%s%s", before, inet_ntop(family, bytes.data, text, sizeof(text)),
			       after);
	return true;
}

static bool put_socket_address(struct tracepoint_builder *builder, struct bytes bytes)
{
	struct sockaddr_in6 address = { 0 };
	struct sockaddr_in old;

	memcpy(&address, bytes.data, MIN(bytes.size, sizeof(address)));
	memcpy(&old, &address, sizeof(old));
	if (address.sin6_family == AF_INET)
		put_address(builder, AF_INET, (struct bytes){ (void *)&old.sin_addr, sizeof(old.sin_addr) },
			    "", "");
	else if (address.sin6_family == AF_INET6)
		put_address(builder, AF_INET6,
			    (struct bytes){ address.sin6_addr.s6_addr, sizeof(struct in6_addr) }, "[", "]");
	else
		return false;
	tracepoint_builder_put(builder, ":%u", ntohs(address.sin6_port));
	return true;
}

static void put_array(struct tracepoint_builder *builder, const struct format_field *field,
		      struct bytes bytes)
{
	tracepoint_builder_put(builder, "{");
	for (size_t at = 0; at + field->element_size <= bytes.size; at += field->element_size)
		tracepoint_builder_put(builder, "%s0x%" PRIx64, at ? "," : "",
				       record_read_number(bytes.data + at, field->element_size, false));
	tracepoint_builder_put(builder, "}");
}

/* Returns false for what is better shown as plain bytes. */
static bool put_shaped(struct tracepoint_builder *builder, const struct format_field *field,
		       struct bytes bytes)
{
	switch (field->shape) {
	case SHAPE_TEXT:
		tracepoint_builder_put_bytes(builder, bytes.data,
					     strnlen((const char *)bytes.data, bytes.size));
		return true;
	case SHAPE_ARRAY:
		put_array(builder, field, bytes);
		return true;
	case SHAPE_CPUS:
		put_cpus(builder, bytes);
		return true;
	case SHAPE_IPV4:
	case SHAPE_IPV6:
		return put_address(builder, field->shape == SHAPE_IPV4 ? AF_INET : AF_INET6, bytes, "", "");
	default:
		return field->shape == SHAPE_SOCKET_ADDRESS && put_socket_address(builder, bytes);
	}
}

static void put_symbol(struct tracepoint_builder *builder, const struct format_field *field,
		       const struct symbolizer *symbolizer, uint64_t address)
{
	uint64_t start = address;
	const char *name = symbolizer->find(symbolizer->context, address, &start);
	uint64_t offset = address - start;

	if (!name)
		tracepoint_builder_put(builder, "0x%" PRIx64, address);
	else if (field->shape == SHAPE_CODE_ADDRESS && offset)
		tracepoint_builder_put(builder, "%s+0x%" PRIx64, name, offset);
	else
		tracepoint_builder_put_bytes(builder, name, strlen(name));
}

static struct bytes bytes_of(struct tracepoint_builder *builder, const struct format_field *field,
			     struct bytes record)
{
	if (field->storage == STORED_IN_PLACE)
		return (struct bytes){ record.data + field->offset, field->size };

	uint64_t word = record_read_number(record.data + field->offset, sizeof(uint32_t), false);
	size_t end = field->storage == STORED_DYNAMIC ? MIN(record.size, TRACEPOINT_RAW_LIMIT) : record.size;
	size_t start = MIN(field->dynamic_base + DYNAMIC_OFFSET(word), end), size = DYNAMIC_SIZE(word);

	builder->truncated |=
		size > end - start || (field->storage == STORED_POINTER && size == TRACEPOINT_STRING_LIMIT);
	return (struct bytes){ record.data + start, MIN(size, end - start) };
}

static void add_value(struct tracepoint_builder *builder, const struct format_field *field, size_t place,
		      const struct symbolizer *symbolizer, struct bytes record)
{
	if (field->shape >= SHAPE_TEXT) {
		struct bytes bytes = bytes_of(builder, field, record);

		if (!put_shaped(builder, field, bytes))
			tracepoint_builder_put_hex(builder, bytes.data, bytes.size);
		tracepoint_builder_add_text(builder, place, 0);
		return;
	}

	uint64_t number = record_read_number(record.data + field->offset, field->size, field->is_signed);

	if (field->shape == SHAPE_DEVICE)
		number = makedev((unsigned)(number >> KERNEL_MINOR_BITS),
				 (unsigned)number % (1U << KERNEL_MINOR_BITS));
	if (field_is_symbol(field)) {
		put_symbol(builder, field, symbolizer, number);
		tracepoint_builder_add_text(builder, place, number);
	} else {
		tracepoint_builder_add_number(builder, place, number);
	}
}

struct tracepoint *record_decode(const struct record_decoder *decoder, const struct symbolizer *symbolizer,
				 const uint8_t *raw, size_t size)
{
	const struct format *format = decoder->format;
	struct tracepoint_builder builder;

	tracepoint_builder_begin(&builder);
	for (size_t i = 0; i < format->field_count; i++) {
		const struct format_field *field = &format->fields[i];

		if (field->shape != SHAPE_ARRAY || !decoder->typed) {
			add_value(&builder, field, decoder->places[i], symbolizer,
				  (struct bytes){ raw, size });
			continue;
		}
		for (size_t at = 0; at + field->element_size <= field->size; at += field->element_size)
			tracepoint_builder_add_number(
				&builder, decoder->places[i],
				record_read_number(raw + field->offset + at, field->element_size, false));
	}
	return tracepoint_builder_finish(&builder, decoder->type, decoder->typed);
}

void record_decoder_release(struct record_decoder *decoder)
{
	format_free(decoder->format);
	free(decoder->places);
}
