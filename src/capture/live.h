/* For our own commands, which analyse a capture while it runs. Not part of the library's interface. */
#pragma once

#include <schedscope/capture.h>

#include "model/model.h"
#include "model/stack.h"

/* Set the model's analyst between opening the capture and starting it. */
struct model *capture_model(struct schedscope_capture *capture);

/* Counts them, once the capture has started. */
uint64_t capture_stacks_ending(const struct schedscope_capture *capture, enum stack_ending ending);

/* False only if tasks were to be chosen and none ever was. */
bool capture_chose_any_task(const struct schedscope_capture *capture);

/* Returns a set of trace_feature. */
uint32_t capture_features(const struct schedscope_capture *capture);
