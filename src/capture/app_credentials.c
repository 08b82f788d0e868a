#include "capture/app_credentials.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>

#include "base/array.h"
#include "base/macros.h"
#include "base/text.h"

/* The real id comes first, and the effective one second. */
static uint32_t effective_id(const char *ids)
{
	char *rest;

	strtoul(ids, &rest, 10);
	return (uint32_t)strtoul(rest, NULL, 10);
}

static bool add_group(struct credentials *credentials, gid_t group)
{
	if (!ARRAY_RESERVE(credentials->groups, credentials->group_capacity, credentials->group_count + 1))
		return false;
	credentials->groups[credentials->group_count++] = group;
	return true;
}

static bool add_groups(struct credentials *credentials, const char *list)
{
	for (char *rest;; list = rest) {
		gid_t group = (gid_t)strtoul(list, &rest, 10);

		if (rest == list)
			return true;
		if (!add_group(credentials, group))
			return false;
	}
}

/* The kernel escapes newlines in the process's name, so no line can be forged. */
bool credentials_read(struct credentials *credentials, pid_t pid)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d/status", pid);

	SCOPED(fclose) FILE *status = fopen(path, "re");
	SCOPED(free) char *line = NULL;
	size_t capacity = 0;

	credentials->uid = (uid_t)-1;
	while (status && getline(&line, &capacity, status) > 0) {
		if (text_starts_with(line, "Uid:"))
			credentials->uid = effective_id(line + strlen("Uid:"));
		if (text_starts_with(line, "Gid:") &&
		    !add_group(credentials, effective_id(line + strlen("Gid:"))))
			return false;
		if (text_starts_with(line, "Groups:"))
			return add_groups(credentials, line + strlen("Groups:"));
	}
	return false;
}

bool credentials_of_peer(struct credentials *credentials, int socket, pid_t *pid)
{
	struct ucred peer;
	socklen_t size = 0;

	if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof(peer) }) < 0)
		return false;
	*pid = peer.pid;
	credentials->uid = peer.uid;
	/* The first call gives the size. */
	if (getsockopt(socket, SOL_SOCKET, SO_PEERGROUPS, NULL, &size) < 0 && errno == ERANGE &&
	    ARRAY_RESERVE(credentials->groups, credentials->group_capacity, size / sizeof(gid_t)) &&
	    getsockopt(socket, SOL_SOCKET, SO_PEERGROUPS, credentials->groups, &size) == 0)
		credentials->group_count = size / sizeof(gid_t);
	return add_group(credentials, peer.gid);
}

bool credentials_have_group(const struct credentials *credentials, gid_t group)
{
	for (size_t i = 0; i < credentials->group_count; i++)
		if (credentials->groups[i] == group)
			return true;
	return false;
}

void credentials_release(struct credentials *credentials)
{
	free(credentials->groups);
	*credentials = (struct credentials){ 0 };
}
