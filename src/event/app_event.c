/* The memory of programs' events. */
#include <string.h>

#include "base/macros.h"
#include "event/app_event.h"

enum {
	BLOCK_SIZE = 32 << 10 /* The largest event takes less than a third. */
};

static size_t kept_size(struct app_text text)
{
	return MIN(text.size, APP_NAME_LIMIT);
}

static const char *copy_text(char **next, struct app_text text)
{
	char *start = *next;

	if (text.size)
		*next = mempcpy(start, text.bytes, kept_size(text));
	*(*next)++ = '\0';
	return start;
}

static size_t size_of(const struct app_builder *builder)
{
	size_t size = sizeof(struct app_event) + builder->count * sizeof(struct app_value) +
		      kept_size(builder->name) + 1;

	for (size_t i = 0; i < builder->count; i++)
		size += kept_size(builder->values[i].name) + kept_size(builder->values[i].text) + 2;
	return roundup(size, _Alignof(struct app_event));
}

static struct app_event *fill(struct app_event *app, struct app_block *block,
			      const struct app_builder *builder)
{
	char *next = (char *)(app->values + builder->count);

	*app = (struct app_event){ .kind = builder->kind,
				   .is_partial = builder->is_partial,
				   .number = builder->number,
				   .block = block,
				   .count = builder->count };
	app->name = copy_text(&next, builder->name);
	for (size_t i = 0; i < builder->count; i++) {
		app->values[i] = (struct app_value){ .number = builder->values[i].number,
						     .status = builder->values[i].status };
		app->values[i].name = copy_text(&next, builder->values[i].name);
		app->values[i].text = copy_text(&next, builder->values[i].text);
	}
	return app;
}

struct app_event *app_event_new(const struct app_builder *builder)
{
	struct app_event *app = malloc(size_of(builder));

	return app ? fill(app, NULL, builder) : NULL;
}

struct app_event *app_event_copy(const struct app_event *app)
{
	struct app_builder_value values[APP_VALUE_LIMIT];
	struct app_builder builder = { app->kind,
				       app->is_partial,
				       app->number,
				       app_text_of(app->name),
				       MIN(app->count, APP_VALUE_LIMIT),
				       values };

	for (size_t i = 0; i < builder.count; i++)
		values[i] = (struct app_builder_value){ app_text_of(app->values[i].name),
							app_text_of(app->values[i].text),
							app->values[i].number, app->values[i].status };
	return app_event_new(&builder);
}

static struct app_block *block_new(size_t size)
{
	struct app_block *block = malloc(size);

	if (block)
		block->holders = 1;
	return block;
}

static void block_drop(struct app_block *block)
{
	if (block && !--block->holders)
		free(block);
}

struct app_event *app_event_new_shared(const struct app_builder *builder)
{
	struct app_block *block = block_new(sizeof(*block) + size_of(builder));

	return block ? fill((struct app_event *)(block + 1), block, builder) : NULL;
}

struct app_event *app_arena_add(struct app_arena *arena, const struct app_builder *builder)
{
	size_t size = size_of(builder);

	if (!arena->block || arena->used + size > BLOCK_SIZE) {
		block_drop(arena->block);
		*arena = (struct app_arena){ block_new(BLOCK_SIZE), sizeof(struct app_block) };
		if (!arena->block)
			return NULL;
	}

	struct app_event *app = (struct app_event *)((char *)arena->block + arena->used);

	arena->used += size;
	return app_event_share(fill(app, arena->block, builder));
}

void app_event_release(struct app_event *app)
{
	if (app->block)
		block_drop(app->block);
	else
		free(app);
}

void app_arena_release(struct app_arena *arena)
{
	block_drop(MOVE(arena->block));
}
