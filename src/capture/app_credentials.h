/* A process's user and groups, as the kernel reports them. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* A zeroed struct can be released. */
struct credentials {
	uid_t uid;     /* The effective one. */
	gid_t *groups; /* The effective one, and the supplementary ones. */
	size_t group_count;
	size_t group_capacity;
};

/* False if the process has gone, or when out of memory. */
bool credentials_read(struct credentials *credentials, pid_t pid);

/* Those of the process at the other end of a Unix socket, when it connected. False on failure. */
bool credentials_of_peer(struct credentials *credentials, int socket, pid_t *pid);

bool credentials_have_group(const struct credentials *credentials, gid_t group);
void credentials_release(struct credentials *credentials);
