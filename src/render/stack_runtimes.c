#include "render/stack_runtimes.h"

#include <fnmatch.h>

#include "base/macros.h"

/* These are globs, of which NULL matches anything. The first row that matches decides. */
static const struct rule {
	enum frame_layer layer;
	const char *file; /* Without its folder. */
	const char *name;
	const char *source;
} rules[] = {
	{ LAYER_SYSTEM, .file = "libc.so*" },
	{ LAYER_SYSTEM, .file = "libc-2.*" },
	{ LAYER_SYSTEM, .file = "libpthread*" },
	{ LAYER_SYSTEM, .file = "ld-musl*" },
	{ LAYER_SYSTEM, .file = "\\[vdso]" },
	{ LAYER_SYSTEM, .name = "_start" },

	/* C, C++ and Rust. Names with two underscores are reserved, so they are those of a static libc. */
	{ LAYER_RUNTIME, .file = "ld-linux*" },
	{ LAYER_RUNTIME, .file = "libstdc++*" },
	{ LAYER_RUNTIME, .file = "libc++*" },
	{ LAYER_RUNTIME, .file = "libgcc_s*" },
	{ LAYER_RUNTIME, .file = "[![]*", .name = "__*" },
	{ LAYER_RUNTIME, .name = "std::*" },
	{ LAYER_RUNTIME, .source = "/rustc/*" },

	{ LAYER_RUNTIME, .file = "python[23]*" },
	{ LAYER_RUNTIME, .file = "libpython[23]*" },
	{ LAYER_RUNTIME, .file = "_*.cpython-*" },
	{ LAYER_APPLICATION, .file = "\\[python]", .source = "*-packages/*" },
	{ LAYER_RUNTIME, .file = "\\[python]", .source = "*/lib*/python3.*" },
	{ LAYER_RUNTIME, .file = "\\[python]", .source = "<frozen *" },

	{ LAYER_RUNTIME, .file = "libjvm.so" },
	{ LAYER_RUNTIME, .file = "libjava.so" },
	{ LAYER_RUNTIME, .file = "libjli.so" },
	{ LAYER_RUNTIME, .name = "Java_java_*" },
	{ LAYER_RUNTIME, .name = "Java_jdk_*" },
	{ LAYER_RUNTIME, .name = "Java_sun_*" },
	{ LAYER_RUNTIME, .file = "\\[java]", .name = "java[./]*" },
	{ LAYER_RUNTIME, .file = "\\[java]", .name = "jdk[./]*" },
	{ LAYER_RUNTIME, .file = "\\[java]", .name = "sun[./]*" },

	{ LAYER_RUNTIME, .file = "[![]*", .name = "runtime[./]*" },
	{ LAYER_RUNTIME, .file = "[![]*", .name = "internal/*" },
	{ LAYER_RUNTIME, .name = "syscall.*", .source = "*.go" },

	{ LAYER_RUNTIME, .file = "node" },
	{ LAYER_RUNTIME, .file = "libnode.so*" },
	{ LAYER_RUNTIME, .file = "\\[jit]", .name = "Builtins_*" },
	{ LAYER_RUNTIME, .file = "\\[jit]", .name = "BytecodeHandler:*" },
	{ LAYER_RUNTIME, .file = "\\[jit]", .source = "node:*" },

	/* A marker such as "[GIL]" or "[plt]" is nobody's function. */
	{ LAYER_RUNTIME, .name = "\\[*]" },
};

static bool matches(const char *pattern, const char *text)
{
	return !pattern || (text && fnmatch(pattern, text, 0) == 0);
}

enum frame_layer frame_layer(const struct profile *profile, const struct profile_stack *stack, size_t depth)
{
	const struct interned_frame *frame = profile_frame(profile, stack, depth);
	const char *file = basename(profile_text(profile, frame->file));
	const char *source = profile_text(profile, profile_line(stack, depth).source);

	if (!profile_is_user_code(profile, frame))
		return LAYER_SYSTEM;
	for (const struct rule *rule = rules; rule < rules + ARRAY_SIZE(rules); rule++)
		if (matches(rule->file, file) && matches(rule->name, profile_text(profile, frame->name)) &&
		    matches(rule->source, source))
			return rule->layer;
	return LAYER_APPLICATION;
}
