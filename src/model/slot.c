#include "model/slot.h"

#include <assert.h>

#include "base/macros.h"
#include "model/model.h"

uint16_t model_claim_slot(struct model *model, size_t size, size_t alignment)
{
	size_t offset = roundup(model->slot_bytes_claimed, alignment);

	assert(offset + size <= TASK_SLOT_BYTES);
	model->slot_bytes_claimed = (uint16_t)(offset + size);
	return (uint16_t)offset;
}
