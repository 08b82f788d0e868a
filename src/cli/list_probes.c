#include "cli/list_probes.h"

#include <fcntl.h>
#include <fnmatch.h>

#include "base/error.h"
#include "cli/ui.h"
#include "probes/spec.h"
#include "probes/usdt.h"
#include "render/page.h"

static bool matches(const char *globs, const char *name)
{
	char glob[PROBE_SPEC_LIMIT];

	for (const char *next = globs; *next; next += strcspn(next, ",") + 1) {
		snprintf(glob, sizeof(glob), "%.*s", (int)strcspn(next, ","), next);
		if (fnmatch(glob, name, 0) == 0)
			return true;
	}
	return !*globs;
}

static size_t print_usdt(const struct code_file *file, const struct usdt_sites *sites, const char *globs)
{
	size_t shown = 0;

	for (const struct usdt_site *site = sites->items; site < sites->items + sites->count; site++) {
		struct usdt_pair pair = usdt_pair_of(sites, site);
		size_t count = usdt_count_arguments(site);

		if (!usdt_is_first(sites, site) || pair.begin != site->name || !matches(globs, site->name))
			continue;
		shown++;
		if (pair.end)
			page_print_whole(stdout, "usdt:%s:%s:%s  (section %.*s, until %s; %zu argument%s)",
					 file->path, site->provider, site->name, pair.stem, site->name,
					 pair.end, count, count == 1 ? "" : "s");
		else
			page_print_whole(stdout, "usdt:%s:%s:%s  (marker; %zu argument%s)", file->path,
					 site->provider, site->name, count, count == 1 ? "" : "s");
	}
	return shown;
}

static int compare_names(const void *left, const void *right, void *functions)
{
	return strcmp(symbol_name(functions, left), symbol_name(functions, right));
}

static size_t print_functions(const char *path, struct symbols *functions, const char *globs)
{
	const char *last = "";
	size_t shown = 0;

	if (functions->count)
		qsort_r(functions->items, functions->count, sizeof(*functions->items), compare_names,
			functions);
	for (const struct symbol *symbol = functions->items; symbol < functions->items + functions->count;
	     symbol++) {
		const char *name = symbol_name(functions, symbol);

		if (strcmp(name, last) == 0 || !matches(globs, name))
			continue;
		page_print_whole(stdout, "%s:%s%s", path, name,
				 symbol->rank == FUNCTION_INDIRECT ? "  (indirect; it cannot be probed)"
								   : "");
		last = name;
		shown++;
	}
	return shown;
}

static int print_file(struct code_file *file, const char *globs, struct schedscope_error *err)
{
	struct usdt_sites sites = { 0 };
	bool is_read = usdt_read(file, &sites);
	size_t shown = is_read ? print_usdt(file, &sites, globs) : 0;

	free(sites.items);
	if (!is_read)
		return error_no_memory(err);
	if (shown + print_functions(file->path, &file->functions, globs))
		return 0;
	return *globs ? error_set(err, -ENOENT, "nothing in %s matches; try a glob such as '*name*'",
				  file->path)
		      : error_set(err, -ENOENT, "%s is stripped of its names; install its debug file",
				  file->path);
}

int list_probes(const char *name, const char *globs)
{
	struct schedscope_error err;
	struct code_file file = { 0 };
	char path[PATH_MAX];

	if (probe_spec_find_file(name, path, &err) < 0)
		return ui_usage_error("%s", err.message);

	SCOPED(close) int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	int rc = fd < 0 ? error_from_errno(&err, errno, "cannot open %s", path)
			: code_file_open(&file, fd, -1, path, &err);

	if (rc == 0)
		rc = print_file(&file, globs, &err);
	code_file_close(&file);
	return rc < 0 ? ui_fail(&err) : EXIT_SUCCESS;
}
