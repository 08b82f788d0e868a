#include "model/cgroup_name.h"

#include <fnmatch.h>

#include "base/macros.h"
#include "base/text.h"

#define HEX "0123456789abcdef"

enum {
	WHOLE_ID_DIGITS = 64,
	UID_LENGTH = 36,
	STATIC_UID_LENGTH = 32, /* A static pod has the hash of its manifest for a uid. */
	COMPONENT_SIZE = 256
};

/* The kubelet writes "podUID"; or under systemd "kubepods-burstable-podUID.slice", with _ for each -. */
static bool read_pod(const char *component, struct cgroup_name *name)
{
	const char *inner = strstr(component, "-pod");
	const char *uid = text_starts_with(component, "pod") ? component + strlen("pod")
			  : inner			     ? inner + strlen("-pod")
							     : "";
	size_t length = strspn(uid, HEX "-_");

	if ((length != UID_LENGTH && length != STATIC_UID_LENGTH) ||
	    (uid[length] && !text_starts_with(uid + length, ".slice")))
		return false;
	*name = (struct cgroup_name){ 0 };
	for (size_t i = 0; i < length; i++)
		name->pod_id[i] = (char)(uid[i] == '_' ? '-' : uid[i]);
	return true;
}

/* Runtimes write "ID", "RUNTIME-ID", "RUNTIME-ID.scope" or "SLICE:RUNTIME:ID". Conmon only watches one. */
static bool read_container(const char *component, struct cgroup_name *name)
{
	size_t end = strlen(component) - (fnmatch("*.scope", component, 0) == 0 ? strlen(".scope") : 0);
	const char *id = component + end - MIN(end, WHOLE_ID_DIGITS);

	if (strspn(id, HEX) != WHOLE_ID_DIGITS || (id > component && id[-1] != '-' && id[-1] != ':') ||
	    strstr(component, "conmon"))
		return false;
	memcpy(name->container_id, id, CONTAINER_ID_DIGITS);
	name->unit[0] = '\0';
	return true;
}

static bool read_unit(const char *component, struct cgroup_name *name)
{
	if (*name->pod_id || *name->container_id ||
	    fnmatch("?*.@(service|scope|socket|mount|swap)", component, FNM_EXTMATCH) != 0)
		return false;
	snprintf(name->unit, sizeof(name->unit), "%s", component);
	return true;
}

static void add_aliases(struct cgroup_name *name, const struct cgroup_aliases *aliases)
{
	const char *pod = cgroup_aliases_find(aliases, name->pod_id),
		   *container = cgroup_aliases_find(aliases, name->container_id);
	const char *slash = pod ? strchr(pod, '/') : NULL;

	if (slash)
		snprintf(name->namespace, sizeof(name->namespace), "%.*s", (int)(slash - pod), pod);
	text_append(name->pod, sizeof(name->pod), "%s", slash ? slash + 1 : name->pod_id);
	text_append(name->container, sizeof(name->container), "%s",
		    container ? container : name->container_id);
}

/* The innermost pod counts, as when a cluster runs inside a container; and in it, the outermost container. */
struct cgroup_name cgroup_name_of(const struct cgroup_aliases *aliases, const char *path)
{
	struct cgroup_name name = { 0 };

	for (const char *next = path; next && *next;) {
		char component[COMPONENT_SIZE];
		size_t length = strcspn(next += strspn(next, "/"), "/");

		snprintf(component, sizeof(component), "%.*s", (int)MIN(length, COMPONENT_SIZE - 1), next);
		next += length;

		bool is_pod = read_pod(component, &name);

		if ((!*name.container_id && read_container(component, &name)) || is_pod ||
		    read_unit(component, &name))
			name.length = (size_t)(next - path);
	}
	add_aliases(&name, aliases);
	return name;
}

struct cgroup_text cgroup_name_text(const struct cgroup_aliases *aliases, const char *path)
{
	struct cgroup_name name = cgroup_name_of(aliases, path);
	struct cgroup_text out = { "" };
	const size_t size = sizeof(out.text);

	if (*name.pod)
		text_append(out.text, size, "pod %s%s%s", name.namespace, *name.namespace ? "/" : "",
			    name.pod);
	if (*name.container)
		text_append(out.text, size, "%scontainer %s", *out.text ? " " : "", name.container);
	if (*name.unit)
		text_append(out.text, size, "unit %s", name.unit);
	if (!name.length)
		text_append(out.text, size, "cgroup %s", path ? path : "(unknown)");
	else if (path[name.length])
		text_append(out.text, size, " [%s]", path + name.length + 1);
	return out;
}

bool cgroup_name_matches(const struct cgroup_name *name, const char *pattern)
{
	char whole[sizeof(name->namespace) + sizeof(name->pod)] = "";
	const char *const texts[] = { whole,	  name->pod,	   name->pod_id,
				      name->unit, name->container, name->container_id };

	if (*name->namespace)
		snprintf(whole, sizeof(whole), "%s/%s", name->namespace, name->pod);
	for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
		if (*texts[i] && fnmatch(pattern, texts[i], FNM_NOESCAPE) == 0)
			return true;
	return false;
}
