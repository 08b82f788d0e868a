#include "capture/sleep_objects.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <string.h>

#include "base/macros.h"
#include "base/units.h"

#define BYTES_ALWAYS_KEPT (2 * MIB)
#define BYTES_LIMIT (16 * MIB)

enum {
	NAME_SIZE = sizeof(((struct object_record *)NULL)->text) + sizeof("...") + 1,
	BYTES_PER_ENTRY = 128 /* About what the tables and the allocator add to a name. */
};

struct sleep_object {
	uint64_t key;
	uint64_t removals; /* The pool's count when `id` was last known to be right. */
	uint32_t id;	   /* It is 0 until an event needs the name. */
	bool owns_string;  /* Nothing else had put the name in the pool. */
	bool is_permanent; /* Disks and functions are few. */
	bool on_probation;
	char text[];
};

/* The kernel calls an anonymous inode "[eventfd]" or "inotify". */
static void write_detached_name(char *name, const char *text, size_t size)
{
	size_t length = strnlen(text, size);
	bool has_brackets = length > 2 && text[0] == '[' && text[length - 1] == ']';

	snprintf(name, NAME_SIZE, "%.*s", (int)(has_brackets ? length - 2 : length), text + has_brackets);
}

static void write_path(char *name, const char *names, size_t size, bool is_whole)
{
	char *end = name + NAME_SIZE - 1, *start = end;

	*end = '\0';
	for (size_t offset = 0, length; offset < size; offset += length + 1) {
		length = strnlen(names + offset, size - offset);
		start -= length;
		memcpy(start, names + offset, length);
		*--start = '/';
	}
	for (int dots = is_whole ? 0 : 3; dots; dots--)
		*--start = '.';
	memmove(name, start, (size_t)(end - start) + 1);
}

static void write_inet_name(char *name, const struct inet_name *inet)
{
	bool is_ipv4 = !inet->address[0] && !inet->address[1] && inet->address[2] == htonl(0xffff);
	char host[INET6_ADDRSTRLEN];

	inet_ntop(is_ipv4 ? AF_INET : AF_INET6, &inet->address[is_ipv4 ? 3 : 0], host, sizeof(host));
	snprintf(name, NAME_SIZE, is_ipv4 ? "%s:%u" : "[%s]:%u", host, ntohs((uint16_t)inet->port));
}

/* An abstract name starts with a NUL, which is written as '@', as ss does. */
static void write_unix_name(char *name, const char *path, size_t size)
{
	bool is_abstract = !path[0];

	snprintf(name, NAME_SIZE, "%s%.*s", is_abstract ? "@" : "", (int)(size - is_abstract),
		 path + is_abstract);
}

static void write_name(char *name, const struct object_record *record, size_t size)
{
	bool has_one_name = strnlen(record->text, size) + 1 >= size;

	if (record->type == OBJECT_INET && size == sizeof(record->inet))
		write_inet_name(name, &record->inet);
	else if (record->type == OBJECT_UNIX)
		write_unix_name(name, record->text, size);
	else if (record->type == OBJECT_NAME)
		snprintf(name, NAME_SIZE, "%.*s", (int)size, record->text);
	else if (record->type == OBJECT_DETACHED_PATH && has_one_name)
		write_detached_name(name, record->text, size);
	else
		write_path(name, record->text, size, record->type == OBJECT_PATH);
}

/* A function's name can end in the compiler's ".isra.0", or in its module. */
static bool is_function(const struct object_record *record)
{
	return record->type == OBJECT_NAME && record->key >> DISK_KEY_BITS;
}

static size_t bytes_of(const char *name)
{
	return 2 * strlen(name) + BYTES_PER_ENTRY;
}

void sleep_objects_take(struct sleep_objects *objects, const struct object_record *record, size_t size)
{
	struct sleep_object *object = map_get(&objects->by_key, record->key);
	char name[NAME_SIZE];

	if (object) {
		object->on_probation = false;
		return;
	}
	if (objects->bytes >= BYTES_LIMIT && record->type != OBJECT_NAME)
		return;
	write_name(name, record, size - offsetof(struct object_record, text));
	if (is_function(record))
		name[strcspn(name, ". ")] = '\0';
	object = map_get_or_add(&objects->by_key, record->key, sizeof(*object) + strlen(name) + 1);
	if (!object) {
		objects->model->out_of_memory = true;
		return;
	}
	object->key = record->key;
	object->is_permanent = record->type == OBJECT_NAME;
	memcpy(object->text, name, strlen(name) + 1);
	objects->bytes += bytes_of(name);
	ledger_add(&objects->model->ledger, LEFT_OUT_OBJECT_PATHS, record->type == OBJECT_CUT_PATH);
}

const char *sleep_objects_text(const struct sleep_objects *objects, uint64_t key)
{
	const struct sleep_object *object = key ? map_get(&objects->by_key, key) : NULL;

	return object ? object->text : "";
}

uint32_t sleep_objects_intern(struct sleep_objects *objects, uint64_t key)
{
	struct sleep_object *object = key ? map_get(&objects->by_key, key) : NULL;
	struct string_pool *strings = &objects->model->strings;

	if (!object) {
		ledger_add(&objects->model->ledger, LEFT_OUT_OBJECT_NAMES, key != 0);
		return 0;
	}
	object->on_probation = false;
	/* A cgroup of the same name may have taken the string with it. */
	if (*object->text && (!object->id || object->removals != strings->removals)) {
		object->owns_string |= !string_pool_find(strings, object->text, strlen(object->text));
		object->id = string_pool_intern(strings, object->text, strlen(object->text));
		object->removals = strings->removals;
	}
	return object->id;
}

static uint32_t present_id(const struct string_pool *strings, const struct sleep_object *object)
{
	return object->id ? string_pool_find(strings, object->text, strlen(object->text)) : 0;
}

static void mark_used_strings(const struct sleep_objects *objects, bool *is_used)
{
	const struct sleep_object *object;
	const struct task *task;

	MAP_FOR_EACH(&objects->model->tasks.by_tid, task) {
		if (task_sleep_facts(task))
			is_used[task->facts.object] = true;
		is_used[task->traits.cgroup] = is_used[task->name] = true;
	}
	MAP_FOR_EACH(&objects->by_key, object)
		if (!object->on_probation)
			is_used[present_id(&objects->model->strings, object)] = true;
	is_used[0] = false;
}

static void drop_unused(struct sleep_objects *objects, const bool *is_used)
{
	struct string_pool *strings = &objects->model->strings;
	struct sleep_object *object;

	for (size_t cursor = 0; (object = map_next(&objects->by_key, &cursor));) {
		uint32_t id = object->on_probation && object->owns_string ? present_id(strings, object) : 0;

		/* The owner of a string that is in use stays, so that the string can be dropped later. */
		if (!object->on_probation || is_used[id])
			continue;
		string_pool_remove(strings, id);
		objects->bytes -= bytes_of(object->text);
		map_remove(&objects->by_key, object->key);
		free(object);
		cursor--; /* The removal may have moved another entry here. */
	}
}

bool sleep_objects_forget(struct sleep_objects *objects)
{
	struct sleep_object *object;

	if (objects->on_probation) {
		SCOPED(free) bool *is_used = calloc(objects->model->strings.count + 1, sizeof(*is_used));

		if (is_used) {
			mark_used_strings(objects, is_used);
			drop_unused(objects, is_used);
		}
	}
	objects->on_probation = objects->bytes > BYTES_ALWAYS_KEPT;
	MAP_FOR_EACH(&objects->by_key, object)
		object->on_probation = objects->on_probation && !object->is_permanent;
	return objects->on_probation;
}

void sleep_objects_release(struct sleep_objects *objects)
{
	map_release(&objects->by_key, free);
}
