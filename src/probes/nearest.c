#include "probes/nearest.h"

void nearest_consider(struct nearest *nearest, const char *name)
{
	suggestion_consider(&nearest->typo, name);
	if (!strcasestr(name, nearest->typo.word))
		return;
	for (const char **kept = nearest->containing; name && kept < nearest->containing + NEAREST_COUNT;
	     kept++) {
		const char *other = *kept;

		if (other && strcmp(other, name) == 0)
			return;
		if (!other || strlen(name) < strlen(other)) {
			*kept = name;
			name = other;
		}
	}
}

struct nearest_text nearest_text(const struct nearest *nearest)
{
	struct nearest_text out = { "" };
	const char *best = nearest->typo.best;

	if (best)
		text_append(out.text, sizeof(out.text), "; nearest: %s", best);
	for (size_t i = 0; i < NEAREST_COUNT && nearest->containing[i]; i++)
		if (!best || strcmp(best, nearest->containing[i]) != 0)
			text_append(out.text, sizeof(out.text), "%s%s",
				    *out.text ? ", " : "; nearest: ", nearest->containing[i]);
	return out;
}
