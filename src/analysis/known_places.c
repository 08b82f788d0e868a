#include "analysis/known_places.h"

#include "base/macros.h"

static const struct {
	enum place place;
	const char *name;
} places[] = {
#define PLACE(place, name) { PLACE_##place, name },
#include "analysis/known_places.inc"
#undef PLACE
};

enum place known_place_of_function(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(places); i++) {
		size_t length = strlen(places[i].name);
		bool is_prefix = places[i].name[length - 1] == '*';

		if (strncmp(name, places[i].name, is_prefix ? length - 1 : length + 1) == 0)
			return places[i].place;
	}
	return PLACE_UNKNOWN;
}

static enum place place_of_waiter(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(places); i++)
		if (*places[i].name == '<' && strcmp(name, places[i].name + 1) == 0)
			return places[i].place;
	return PLACE_UNKNOWN;
}

enum place known_place_of(struct map *cache, const struct profile *profile, const struct profile_stack *stack)
{
	uintptr_t cached = stack ? (uintptr_t)map_get(cache, (uintptr_t)stack) : 1;
	enum place place = PLACE_UNKNOWN;
	const char *callee = "";

	if (cached)
		return (enum place)(cached - 1);
	for (size_t i = 0; i < stack->depth && !place; i++) {
		const char *name = profile_text(profile, profile_frame(profile, stack, i)->name);

		place = known_place_of_function(name);
		if (!place && strstr(callee, "pthread_cond_") && strstr(callee, "wait"))
			place = place_of_waiter(name);
		callee = name;
	}
	/* A failure only means that the stack is searched again. */
	map_put(cache, (uintptr_t)stack, (void *)((uintptr_t)place + 1));
	return place;
}
