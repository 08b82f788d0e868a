#include "probes/usdt_plan.h"

#include <fnmatch.h>

#include "base/error.h"
#include "probes/nearest.h"
#include "probes/registers.h"
#include "probes/usdt.h"

struct planner {
	struct probe_plan *plan;
	const struct code_file *file;
	struct usdt_sites sites;
};

static bool is_named(const struct usdt_site *site, const char *provider, const char *name)
{
	return name && strcmp(site->provider, provider) == 0 && strcmp(site->name, name) == 0;
}

/* A note can be wrong, as after a tool has rewritten the code. Every true site is a `nop`. */
static bool is_nop(const struct code_file *file, uint64_t address)
{
	static const uint8_t x86[] = { 0x90 }, arm64[] = { 0x1f, 0x20, 0x03, 0xd5 };
	size_t size = IS_X86 ? sizeof(x86) : sizeof(arm64);
	SCOPED(free) uint8_t *bytes = code_file_read(file, (struct code_range){ address, address + size });

	return bytes && memcmp(bytes, IS_X86 ? x86 : arm64, size) == 0;
}

/* The value of the return is the first argument of the site that ends the section. */
static void read_values(struct planner *planner, struct probe_point *point, const struct usdt_site *site)
{
	const struct probe_value *values = planner->plan->spec->values;
	struct probe_operand operand;

	for (size_t i = 0; i < PROBE_VALUES; i++) {
		if (!values[i].type || (i == PROBE_RESULT) != (point->site.kind == SITE_END))
			continue;
		if (usdt_parse_argument(site, values[i].index, &operand))
			probe_point_read(point, i, operand);
		else
			warnings_add(&planner->plan->warnings, "%s is not kept, since %s has %s",
				     values[i].name, site->name,
				     values[i].index < usdt_count_arguments(site)
					     ? "it in a form that cannot be read"
					     : "no such argument");
	}
}

/* If each function that begins the section also ends it, the section is known to be over once its frame is.
 */
static void tie_to_frames(struct probe *probe, const struct code_file *file)
{
	struct probe_point *end = probe->points + probe->count;
	int word;
	int32_t offset;

	for (const struct probe_point *point = probe->points; point < end; point++) {
		struct code_range range = code_file_range_at(file, point->address);
		const struct probe_point *other = probe->points;

		while (other < end &&
		       (other->site.kind == point->site.kind || !code_range_has(range, other->address)))
			other++;
		if (other == end || !code_file_frame_at(file, point->address, &word, &offset))
			return;
	}
	for (struct probe_point *point = probe->points; point < end; point++) {
		code_file_frame_at(file, point->address, &word, &offset);
		point->site.flags = SITE_HAS_FRAME;
		point->site.frame_word = (uint8_t)word;
		point->site.frame_offset = offset - RETURN_ADDRESS_SIZE;
	}
}

static int plan_pair(struct planner *planner, struct usdt_pair pair, struct schedscope_error *err)
{
	const struct usdt_sites *sites = &planner->sites;
	char name[APP_NAME_LIMIT + 1];
	struct probe *probe;

	snprintf(name, sizeof(name), "%.*s", pair.stem ? pair.stem : APP_NAME_LIMIT,
		 pair.stem ? pair.begin : pair.provider);

	int rc = probe_plan_add(planner->plan, name, &probe, err);

	for (const struct usdt_site *site = sites->items; rc == 0 && site < sites->items + sites->count;
	     site++) {
		bool ends = is_named(site, pair.provider, pair.end);

		if (!ends && !is_named(site, pair.provider, pair.begin))
			continue;
		if (probe->count == PROBE_SITE_LIMIT || !is_nop(planner->file, site->address))
			return error_set(
				err, -EINVAL,
				"the note for %s in %s does not fit the code, so a probe could harm it",
				site->name, planner->file->path);

		struct probe_point *point = probe_add_point(probe,
							    ends       ? SITE_END
							    : pair.end ? SITE_BEGIN
								       : SITE_MARKER,
							    site->address);

		if (!point)
			return error_no_memory(err);
		point->semaphore = site->semaphore ? code_file_offset_of(planner->file, site->semaphore) : 0;
		read_values(planner, point, site);
	}
	if (rc == 0 && pair.end)
		tie_to_frames(probe, planner->file);
	return rc;
}

static bool matches(const char *pattern, const struct usdt_pair *pair)
{
	char stem[APP_NAME_LIMIT + 1];

	snprintf(stem, sizeof(stem), "%.*s", pair->stem, pair->begin);
	return fnmatch(pattern, stem, 0) == 0 || fnmatch(pattern, pair->begin, 0) == 0 ||
	       (pair->end && fnmatch(pattern, pair->end, 0) == 0);
}

static int explain_no_match(const struct planner *planner, const char *name, struct schedscope_error *err)
{
	const struct probe_spec *spec = planner->plan->spec;
	struct nearest nearest = { .typo.word = name };

	if (!planner->sites.count)
		return error_set(err, -EINVAL, "%s has no USDT sites; probe a function, as FILE:FUNCTION",
				 planner->file->path);
	for (size_t i = 0; i < planner->sites.count; i++) {
		const struct usdt_site *site = &planner->sites.items[i];

		if (strcmp(site->name, name) == 0)
			return error_set(err, -EINVAL, "the provider of %s is %s, and not %s", name,
					 site->provider, spec->provider);
		nearest_consider(&nearest, site->name);
	}
	return error_set(err, -EINVAL,
			 "%s has no USDT site %s:%s%s; 'schedscope list --probes FILE' shows them",
			 planner->file->path, spec->provider, name, nearest_text(&nearest).text);
}

static const struct usdt_site *find(const struct planner *planner, const char *name)
{
	for (size_t i = 0; i < planner->sites.count; i++)
		if (is_named(&planner->sites.items[i], planner->plan->spec->provider, name))
			return &planner->sites.items[i];
	return NULL;
}

/* The user has named both sites. The section is called what their names share, or after the first. */
static int plan_named_pair(struct planner *planner, struct schedscope_error *err)
{
	const struct probe_spec *spec = planner->plan->spec;
	struct usdt_pair pair = { spec->provider, spec->pattern, spec->end_name, (int)strlen(spec->pattern) };

	if (!find(planner, pair.begin) || !find(planner, pair.end))
		return explain_no_match(planner, find(planner, pair.begin) ? pair.end : pair.begin, err);
	for (int i = 1; pair.begin[i] && pair.begin[i - 1] == pair.end[i - 1] && pair.begin[i] == pair.end[i];
	     i++)
		if (pair.begin[i] == '_' && pair.begin[i - 1] != '_')
			pair.stem = i;
	return plan_pair(planner, pair, err);
}

static int plan_matches(struct planner *planner, struct schedscope_error *err)
{
	const struct probe_spec *spec = planner->plan->spec;
	const struct usdt_sites *sites = &planner->sites;
	int rc = 0;

	for (const struct usdt_site *site = sites->items; rc == 0 && site < sites->items + sites->count;
	     site++) {
		struct usdt_pair pair = usdt_pair_of(sites, site);

		if (usdt_is_first(sites, site) && pair.begin == site->name &&
		    fnmatch(spec->provider, site->provider, 0) == 0 && matches(spec->pattern, &pair))
			rc = plan_pair(planner, pair, err);
	}
	return rc < 0 || planner->plan->count ? rc : explain_no_match(planner, spec->pattern, err);
}

int usdt_plan(struct probe_plan *plan, struct code_file *file, struct schedscope_error *err)
{
	struct planner planner = { .plan = plan, .file = file };
	int rc = !usdt_read(file, &planner.sites) ? error_no_memory(err)
		 : *plan->spec->end_name	  ? plan_named_pair(&planner, err)
						  : plan_matches(&planner, err);

	free(planner.sites.items);
	return rc;
}
