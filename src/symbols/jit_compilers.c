#include "symbols/jit_compilers.h"

#include <ctype.h>
#include <fnmatch.h>
#include <string.h>

#include "base/text.h"

static const struct jit_compiler compilers[] = {
	{ "node", LEFT_OUT_NODE_NAMES, true, true },
	{ "nodejs", LEFT_OUT_NODE_NAMES, true, true },
	{ "libnode.so*", LEFT_OUT_NODE_NAMES, true, true },
	{ "libcoreclr.so", LEFT_OUT_DOTNET_NAMES, true, false },
	{ "libjvm.so", LEFT_OUT_JVM_NAMES, false, false },
	{ "beam*.smp", LEFT_OUT_ERLANG_NAMES, false, false },
	{ "libruby*.so*", LEFT_OUT_RUBY_NAMES, false, false },
	{ "ruby", LEFT_OUT_RUBY_NAMES, false, false },
	{ "opcache.so", LEFT_OUT_PHP_NAMES, false, false },
};

const struct jit_compiler *jit_compiler_of(const struct address_space *space)
{
	static const struct jit_compiler any = { .advice = LEFT_OUT_JIT_NAMES };

	for (const struct vma *vma = space->vmas; vma < space->vmas + space->count; vma++)
		for (size_t i = 0; vma->dso && i < ARRAY_SIZE(compilers); i++)
			if (fnmatch(compilers[i].file, basename(vma->dso->path), 0) == 0)
				return &compilers[i];
	return &any;
}

static const char *after_any(const char *text, const char *const *prefixes)
{
	for (; *prefixes; prefixes++)
		if (text_starts_with(text, *prefixes))
			return text + strlen(*prefixes);
	return NULL;
}

/* Cuts ":12" off the end, and returns whether it was there. */
static bool take_number(const char *start, const char **end, uint32_t *number)
{
	const char *digits = *end;

	while (digits > start && isdigit((unsigned char)digits[-1]))
		digits--;
	if (digits == *end || digits == start || digits[-1] != ':')
		return false;
	*number = (uint32_t)strtoul(digits, NULL, 10);
	*end = digits - 1;
	return true;
}

/* Both the function's name and its path can have blanks. */
static const char *blank_before_source(const char *text)
{
	static const char *const starts[] = { " /", " node:", " file:", NULL };

	for (const char *blank = strchr(text, ' '); blank; blank = strchr(blank + 1, ' '))
		if (after_any(blank, starts))
			return blank;
	return strrchr(text, ' ');
}

/* Takes "JS:*parse /app.js:3:14". Old versions leave out the column. */
static bool parse_script_name(const char *text, bool is_v8, struct jit_name *out)
{
	static const char *const kinds[] = { "JS:",	"LazyCompile:", "Function:", "InterpretedFunction:",
					     "Script:", "Eval:",	NULL };
	const char *kind_end = after_any(text, kinds);
	const char *name = kind_end ? kind_end + strspn(kind_end, "~^+*'") : NULL;
	const char *blank = name ? blank_before_source(name) : NULL, *end = text + strlen(text);
	uint32_t line;

	if (!blank || !take_number(blank, &end, &line) || (!take_number(blank, &end, &line) && !is_v8))
		return false;

	const char *source = blank + 1 + (text_starts_with(blank, " file:///") ? strlen("file://") : 0);

	snprintf(out->source, sizeof(out->source), "%.*s", (int)(end - source), source);
	if (blank > name)
		snprintf(out->name, sizeof(out->name), "%.*s", (int)(blank - name), name);
	else
		snprintf(out->name, sizeof(out->name), "(anonymous %.255s:%u)", basename(out->source), line);
	out->line = line;
	out->is_interpreted = *kind_end == '~' || *text == 'I';
	return true;
}

void jit_name_parse(const struct jit_compiler *compiler, const char *text, struct jit_name *out)
{
	const char *builtin = compiler->is_v8 ? after_any(text, (const char *[]){ "Builtin:", NULL }) : NULL;

	*out->source = '\0';
	out->line = 0;
	out->is_interpreted = false;
	/* A built-in function is spelt as in a symbol table. */
	if (!parse_script_name(text, compiler->is_v8, out))
		snprintf(out->name, sizeof(out->name), "%s%s", builtin ? "Builtins_" : "",
			 builtin ? builtin : text);
}
