#include "event/late_name.h"

#include <stdlib.h>
#include <string.h>

struct late_name *late_name_new(const struct late_name *header, const char *name, const char *source)
{
	struct late_name *late = malloc(sizeof(*late) + strlen(name) + strlen(source) + 2);

	if (!late)
		return NULL;
	*late = *header;
	late->source = stpcpy(late->name, name) + 1;
	memcpy(late->source, source, strlen(source) + 1);
	return late;
}
