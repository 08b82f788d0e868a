/* Explains waits for a CPU. */
#pragma once

#include "analysis/engine.h"

/* Takes a runnable span. It does the work of engine_thread() only if it can afford to. */
void cpu_waits_take(struct waits *waits, struct wait_thread *thread, const struct state_span *span);

/* Explains a wait without billing it. */
void cpu_waits_explain(struct waits *waits, struct wait_thread *thread, const struct state_span *span,
		       struct explanation *out);
