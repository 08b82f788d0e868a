/* Tells an application's frames from those of the code that it runs on. */
#pragma once

#include "profile/profile.h"

enum frame_layer {
	LAYER_SYSTEM,  /* The kernel, libc, and remarks. */
	LAYER_RUNTIME, /* A language's runtime or standard library. */
	LAYER_APPLICATION
};

enum frame_layer frame_layer(const struct profile *profile, const struct profile_stack *stack, size_t depth);
