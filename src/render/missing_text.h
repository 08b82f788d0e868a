/* Says which time none of several files covers. */
#pragma once

#include "event/time_window.h"
#include "render/words.h"

/* Takes at least one stretch. */
struct words missing_text(const struct missing_time *missing, const struct machine_info *machine);
