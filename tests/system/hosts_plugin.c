/* A plugin for hosts.c. */
#include <schedscope/instrument.h>

void render(void);

void render(void)
{
	SCHEDSCOPE_FUNCTION();
}
