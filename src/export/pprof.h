/* Profiles as pprof's gzipped protobuf. */
#pragma once

#include "profile/profiles.h"

/* Returns false when out of memory. */
bool pprof_write(struct profile_export *export, FILE *out);
