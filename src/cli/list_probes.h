/* schedscope list --probes */
#pragma once

/* Each of the globs ends in a comma. Without any, everything is shown. Returns the exit status. */
int list_probes(const char *name, const char *globs);
