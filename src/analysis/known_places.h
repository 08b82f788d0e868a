/* What a stack's frames say about a wait. known_places.inc lists them. */
#pragma once

#include "profile/profile.h"

enum place {
	PLACE_UNKNOWN,
	PLACE_PARKING,
	PLACE_SPARE,
	PLACE_LOCK,
	PLACE_GIL,
	PLACE_SAFEPOINT,
	PLACE_MAY_COLLECT,
	PLACE_COLLECTING,
	PLACE_BACK_OFF,
	PLACE_SPINNING
};

enum place known_place_of_function(const char *name);

/* `cache` starts empty, and holds no memory of its own. A stack of NULL is unknown. */
enum place known_place_of(struct map *cache, const struct profile *profile,
			  const struct profile_stack *stack);
