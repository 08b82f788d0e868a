/* Room in every task for state that belongs to another part of the program. */
#pragma once

#include "model/task.h"

/* A slot holds one value of that type in each task. The value is zero in a new task. */
#define TASK_SLOT(type)                                                                                      \
	union {                                                                                              \
		uint16_t offset;                                                                             \
		type *typed; /* Never set: it only carries the type. */                                      \
	}

/* Gives the slot its place. All slots of a model must fit TASK_SLOT_BYTES. */
#define SLOT_CLAIM(model, slot)                                                                              \
	((slot).offset =                                                                                     \
		 model_claim_slot(model, sizeof(__typeof__(*(slot).typed)), __alignof__(*(slot).typed)))

/* Returns a pointer to the task's value. */
#define SLOT_OF(task, slot) ((__typeof__((slot).typed))(void *)((task)->slots + (slot).offset))

struct model;

uint16_t model_claim_slot(struct model *model, size_t size, size_t alignment);
