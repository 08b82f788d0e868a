/* Settings from a file, and from the environment. */
#pragma once

#include "instrument/line_file.h"

/* Does what SCHEDSCOPE_SETUP and SCHEDSCOPE_OUTPUT ask for. */
void setup_from_environment(problem_handler *on_problem);
