/* Whose requests each disk has served lately, so that a wait for a disk can name them. */
#pragma once

#include "analysis/accounts.h"
#include "base/ring.h"

struct service {
	uint64_t time;
	uint64_t bytes;
	uint32_t device; /* Its name, in the accounts' pool. */
	uint32_t kind;
};

/* A zeroed struct is empty. */
struct served {
	RING(struct service) ring;
};

void served_note(struct served *served, struct accounts *accounts, struct service service);

/* Adds to the account what its disk has served since `from`, unless an earlier wait has added that. */
void served_bill(const struct served *served, struct accounts *accounts, struct account *account,
		 uint64_t from);
