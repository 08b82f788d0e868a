/* The shapes of HotSpot's frames on x86-64. */
#pragma once

#include "symbols/hotspot_vm.h"

/* Adds frames for as long as they lie in the code cache. Returns whether a caller outside it follows. */
bool java_frames_walk(struct java_walk *java);
