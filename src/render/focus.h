/* Says what `open` shows first: to people, and to the Perfetto UI. */
#pragma once

#include "analysis/focus.h"
#include "render/findings.h"

struct sentence focus_sentence(const struct focus *focus);

/* Returns the parameters of a link that zoom to it and pin its tracks. Each begins with '&'. */
struct sentence focus_parameters(const struct focus *focus);
