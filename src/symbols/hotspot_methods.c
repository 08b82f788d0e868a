#include "symbols/hotspot_methods.h"

#include "base/text.h"

enum {
	LONGEST_NAME = 1024,
	LONGEST_LINE_TABLE = 32 * 1024,
	HAS_LINE_TABLE = 1,
	LINE_ESCAPE = 0xff,
	MAP_ENTRY_BYTES = 64,
	/* An object's first word holds its identity hash while it is not locked. */
	MARK_LOCK_MASK = 7,
	MARK_UNLOCKED = 1,
	MARK_HASH_SHIFT = 8
};

struct line_cursor {
	struct number_stream stream;
	uint32_t index;
	uint32_t line;
};

static uint32_t next_signed(struct number_stream *stream)
{
	uint32_t value = number_stream_next(stream);

	return value >> 1 ^ -(value & 1);
}

/* A byte holds the steps of the index and the line, unless one of them is too large. */
static bool next_line(struct line_cursor *cursor)
{
	struct number_stream *stream = &cursor->stream;
	uint32_t byte = stream->next < stream->end ? *stream->next++ : 0;

	cursor->index += byte == LINE_ESCAPE ? next_signed(stream) : byte >> 3;
	cursor->line += byte == LINE_ESCAPE ? next_signed(stream) : byte & 7;
	return byte && !stream->has_failed;
}

static struct line_cursor first_line(const struct jvm *jvm, const uint8_t *table, size_t size)
{
	return (struct line_cursor){ .stream = {
					     .next = table, .end = table + size, .version = jvm->version } };
}

static uint32_t line_at(const struct jvm *jvm, const struct java_method *method, uint32_t index)
{
	struct line_cursor cursor = first_line(jvm, method->lines, method->lines_size), best = { 0 };

	while (next_line(&cursor)) {
		if (cursor.index == index)
			return cursor.line;
		if (cursor.index < index && cursor.index >= best.index)
			best = cursor;
	}
	return best.line;
}

/* Returns the size of the table, or 0 if it is missing or too long. */
static size_t read_lines(struct java_walk *java, uint64_t part, uint64_t start, uint8_t *table)
{
	const struct jvm_layout *at = &java->jvm->at;
	uint64_t end = part + jvm_number(java, part + at->method_words, sizeof(uint32_t)) * sizeof(uint64_t);
	size_t size = end > start ? MIN(end - start, LONGEST_LINE_TABLE) : 0;

	if (!(jvm_number(java, part + at->method_flags, 1) & HAS_LINE_TABLE) ||
	    !jvm_read(java, start, table, size))
		return 0;

	struct line_cursor cursor = first_line(java->jvm, table, size);

	while (next_line(&cursor))
		;
	size = (size_t)(cursor.stream.next - table);
	return size == LONGEST_LINE_TABLE ? 0 : size;
}

static bool read_symbol(struct java_walk *java, uint64_t symbol, char text[LONGEST_NAME])
{
	const struct jvm_layout *at = &java->jvm->at;
	size_t length = jvm_number(java, symbol + at->symbol_length, sizeof(uint16_t));

	length = MIN(length, LONGEST_NAME - 1);
	text[length] = '\0';
	return length && jvm_read(java, symbol + at->symbol_text, text, length) && strlen(text) == length;
}

static bool read_constant(struct java_walk *java, uint64_t pool, uint64_t index_address,
			  char text[LONGEST_NAME])
{
	const struct jvm_layout *at = &java->jvm->at;
	uint64_t index = jvm_number(java, index_address, sizeof(uint16_t));

	return index && index < jvm_number(java, pool + at->pool_length, sizeof(uint32_t)) &&
	       read_symbol(java, jvm_pointer(java, pool + at->pool_header_size + index * sizeof(uint64_t)),
			   text);
}

static bool is_builtin_loader(struct java_walk *java, uint64_t object)
{
	const struct jvm_layout *at = &java->jvm->at;
	uint64_t shift = jvm_number(java, at->class_shift, sizeof(uint32_t)) % 32;
	uint64_t class = jvm_pointer(java, at->class_base) +
			 (jvm_number(java, object + at->object_class, sizeof(uint32_t)) << shift);
	char name[LONGEST_NAME];

	return read_symbol(java, jvm_pointer(java, class + at->class_name), name) &&
	       text_starts_with(name, "jdk/internal/loader/ClassLoaders$");
}

/* The boot loader has no object, and is the last in the list of loaders. */
static bool is_boot_loader(struct java_walk *java, uint64_t data)
{
	const struct jvm_layout *at = &java->jvm->at;

	return data && !jvm_pointer(java, data + at->loader_object) &&
	       !jvm_pointer(java, data + at->loader_next) &&
	       jvm_pointer(java, jvm_pointer(java, data + at->loader_classes) + at->class_loader_data) ==
		       data;
}

/*
 * A class goes only with its loader. Each loader that can go is given an identity hash when it is made, which
 * tells it from a later one at the same address. All of this may be memory that has just been freed.
 */
static uint64_t read_loader_since(struct java_walk *java, uint64_t method)
{
	struct jvm *jvm = java->jvm;
	uint64_t part = jvm_pointer(java, method + jvm->at.method_constant_part);
	uint64_t class =
		jvm_pointer(java, jvm_pointer(java, part + jvm->at.method_pool) + jvm->at.pool_class);
	uint64_t data = jvm_pointer(java, class + jvm->at.class_loader_data);
	uint64_t object = jvm_pointer(java, jvm_pointer(java, data + jvm->at.loader_object));

	/* The byte before this one says that the loader has been unloaded. The tables leave it out. */
	if (jvm_number(java, data + jvm->at.loader_is_hidden - 1, 2))
		return UINT64_MAX;
	if (object ? is_builtin_loader(java, object) : is_boot_loader(java, data))
		return 0;

	uint64_t mark = jvm_pointer(java, object), hash = mark >> MARK_HASH_SHIFT;

	if ((mark & MARK_LOCK_MASK) != MARK_UNLOCKED || !hash)
		return UINT64_MAX;

	uint64_t key = map_mix(data) ^ hash, since = (uintptr_t)map_get(&jvm->loaders, key);

	if (!since && map_put(&jvm->loaders, key, (void *)(uintptr_t)java->now))
		jvm->bytes += MAP_ENTRY_BYTES;
	return since ? since : java->now;
}

/* Just after an unloading, a loader vouches only for names that were read before it was found alive. */
static uint64_t loader_since(struct java_walk *java, uint64_t method)
{
	uint64_t since = read_loader_since(java, method);

	if (!since || since > java->time || java->time >= java->jvm->classes_freed_until)
		return since;
	process_memory_forget(&java->walk->spaces->memory);
	return read_loader_since(java, method) == since ? since : UINT64_MAX;
}

/* Reads "java.util.HashMap.get" and "java/util/HashMap.java". The source can be empty. */
static bool read_names(struct java_walk *java, uint64_t part, uint64_t pool, char name[LONGEST_NAME],
		       char source[LONGEST_NAME])
{
	const struct jvm_layout *at = &java->jvm->at;
	char class[LONGEST_NAME], text[LONGEST_NAME];

	if (!read_symbol(java, jvm_pointer(java, jvm_pointer(java, pool + at->pool_class) + at->class_name),
			 class))
		return false;

	char *address = strstr(class, "+0x"), *slash = strrchr(class, '/');

	/* A hidden class has its address in its name, which differs from run to run. */
	if (address)
		*address = '\0';
	if (!read_constant(java, pool, pool + at->pool_source, text) ||
	    snprintf(source, LONGEST_NAME, "%.*s%s", slash ? (int)(slash + 1 - class) : 0, class, text) >=
		    LONGEST_NAME)
		*source = '\0';
	if (!read_constant(java, pool, part + at->method_name, text))
		return false;
	for (slash = class; (slash = strchr(slash, '/'));)
		*slash = '.';
	ledger_add(walk_ledger(java->walk), LEFT_OUT_FUNCTION_NAME_ENDS,
		   snprintf(name, LONGEST_NAME, "%s.%s", class, text) >= LONGEST_NAME);
	return true;
}

static struct java_method *read_method(struct java_walk *java, uint64_t address)
{
	const struct jvm_layout *at = &java->jvm->at;
	uint64_t part = jvm_pointer(java, address + at->method_constant_part);
	uint64_t pool = jvm_pointer(java, part + at->method_pool), code = part + at->method_header_size;
	char name[LONGEST_NAME], source[LONGEST_NAME];
	uint8_t lines[LONGEST_LINE_TABLE];

	if (!pool || !read_names(java, part, pool, name, source))
		return NULL;

	uint32_t code_size = (uint32_t)jvm_number(java, part + at->method_code_size, sizeof(uint16_t));
	size_t lines_size = read_lines(java, part, code + code_size, lines);
	size_t size = sizeof(struct java_method) + strlen(name) + 1 + strlen(source) + 1 + lines_size;
	struct java_method *method = malloc(size);

	if (!method)
		return NULL;
	*method = (struct java_method){
		.code = code,
		.good_until = java->time,
		.code_size = code_size,
		.max_stack = (uint32_t)jvm_number(java, part + at->method_max_stack, sizeof(uint16_t)),
		.loader_since = loader_since(java, address),
		.lines_size = lines_size,
	};

	char *rest = stpcpy(method->name, name) + 1;

	method->source = *source ? rest : NULL;
	method->lines = memcpy(stpcpy(rest, source) + 1, lines, lines_size);
	return method;
}

static size_t bytes_of(const struct java_method *method)
{
	return (size_t)(method->lines + method->lines_size - (const uint8_t *)method) + MAP_ENTRY_BYTES;
}

struct java_method *java_methods_find(struct java_walk *java, uint64_t address)
{
	struct jvm *jvm = java->jvm;
	struct java_method *method = map_get(&jvm->methods, address);

	if (method && java->time <= method->good_until)
		return method;
	if (!address || address % sizeof(address) || java->is_gone)
		return NULL;
	if (method) {
		jvm->bytes -= bytes_of(method);
		map_remove(&jvm->methods, address);
		free(method);
	}
	java->has_read_method = true;
	method = read_method(java, address);
	if (!method || !java->reads_left || !map_put(&jvm->methods, address, method)) {
		free(method);
		return NULL;
	}
	jvm->bytes += bytes_of(method);
	return method;
}

static bool was_there(const struct java_walk *java, const struct java_method *method)
{
	if (java->is_gone)
		return !method->loader_since || !java->jvm->unloaded;
	return java->time >= java->jvm->classes_freed_until || java->time >= method->loader_since;
}

void java_methods_add_frame(struct java_walk *java, struct java_method *method, int64_t index,
			    bool is_inlined)
{
	struct frame_list *list = java->walk->list;
	struct stack_frame frame = frame_named("[unknown Java method]", JAVA_FILE);

	frame.is_inlined = is_inlined;
	if (method && was_there(java, method)) {
		/* Freed memory reads like a method, so only one that is known to live is kept for later
		 * stacks. */
		method->good_until = UINT64_MAX;
		frame.name = frame_list_text(list, "%s", method->name);
		frame.source = method->source ? frame_list_text(list, "%s", method->source) : NULL;
		if (index >= 0 && index < method->code_size)
			frame.line = line_at(java->jvm, method, (uint32_t)index);
	} else {
		java->unnamed++;
	}
	frame_list_add(list, frame);
}

void java_methods_forget(struct jvm *jvm)
{
	const struct java_method *method;

	MAP_FOR_EACH(&jvm->methods, method)
		jvm->bytes -= bytes_of(method);
	map_release(&jvm->methods, free);
}
