/* The memory of programs' events. */
#include <string.h>

#include "base/macros.h"
#include "model/app.h"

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

static size_t size_of(const struct app_draft *draft)
{
	size_t size = sizeof(struct app_event) + draft->count * sizeof(struct app_value) +
		      kept_size(draft->name) + 1;

	for (size_t i = 0; i < draft->count; i++)
		size += kept_size(draft->values[i].name) + kept_size(draft->values[i].text) + 2;
	return roundup(size, _Alignof(struct app_event));
}

static struct app_event *fill(struct app_event *app, struct app_block *block, const struct app_draft *draft)
{
	char *next = (char *)(app->values + draft->count);

	*app = (struct app_event){ .kind = draft->kind,
				   .is_partial = draft->is_partial,
				   .number = draft->number,
				   .block = block,
				   .count = draft->count };
	app->name = copy_text(&next, draft->name);
	for (size_t i = 0; i < draft->count; i++) {
		app->values[i] = (struct app_value){ .number = draft->values[i].number,
						     .status = draft->values[i].status };
		app->values[i].name = copy_text(&next, draft->values[i].name);
		app->values[i].text = copy_text(&next, draft->values[i].text);
	}
	return app;
}

struct app_event *app_event_new(const struct app_draft *draft)
{
	struct app_event *app = malloc(size_of(draft));

	return app ? fill(app, NULL, draft) : NULL;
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

struct app_event *app_event_new_shared(const struct app_draft *draft)
{
	struct app_block *block = block_new(sizeof(*block) + size_of(draft));

	return block ? fill((struct app_event *)(block + 1), block, draft) : NULL;
}

struct app_event *app_arena_add(struct app_arena *arena, const struct app_draft *draft)
{
	size_t size = size_of(draft);

	if (!arena->block || arena->used + size > BLOCK_SIZE) {
		block_drop(arena->block);
		*arena = (struct app_arena){ block_new(BLOCK_SIZE), sizeof(struct app_block) };
		if (!arena->block)
			return NULL;
	}

	struct app_event *app = (struct app_event *)((char *)arena->block + arena->used);

	arena->used += size;
	return app_event_share(fill(app, arena->block, draft));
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
