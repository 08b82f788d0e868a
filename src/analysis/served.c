#include "analysis/served.h"

enum {
	SERVICES_KEPT = 1 << 15
};

void served_note(struct served *served, struct accounts *accounts, struct service service)
{
	if (RING_RESERVE(&served->ring, SERVICES_KEPT))
		*RING_PUSH(&served->ring) = service;
	else
		accounts->model->out_of_memory = true;
}

void served_bill(const struct served *served, struct accounts *accounts, struct account *account,
		 uint64_t from)
{
	uint64_t first = MAX(account->served_until, RING_FIRST(&served->ring)), index = served->ring.count;

	for (; index > first && RING_AT(&served->ring, index - 1)->time >= from; index--) {
		const struct service *service = RING_AT(&served->ring, index - 1);

		if (service->device == account->key.device)
			accounts_add_to(accounts, &account->served, service->kind, service->bytes);
	}
	ledger_add(accounts->ledger, LEFT_OUT_OLD_REQUESTS, index == first && first > account->served_until);
	account->served_until = served->ring.count;
}
