/* A process's user and groups, as the kernel reports them. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* A zeroed struct can be released. */
struct credentials {
	uid_t uid;     /* The effective user. */
	gid_t *groups; /* The effective group, and the supplementary ones. */
	size_t group_count;
	size_t group_capacity;
};

/* Returns false if the process has gone, or when out of memory. */
bool credentials_read(struct credentials *credentials, pid_t pid);

/* Reads the credentials that a Unix socket's peer had when it connected. Returns false on failure. */
bool credentials_of_peer(struct credentials *credentials, int socket, pid_t *pid);

bool credentials_have_group(const struct credentials *credentials, gid_t group);
void credentials_release(struct credentials *credentials);
