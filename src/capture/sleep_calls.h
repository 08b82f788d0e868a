/* What each system call of this machine waits for. */
#pragma once

#include <stdint.h>

#include "records.h"

/* Sets the call_class of each number that has one. */
void sleep_calls_fill(uint8_t classes[CALL_NUMBERS]);
