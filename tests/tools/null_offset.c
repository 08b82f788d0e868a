/*
 * Lets a sanitized program add zero to a null pointer, as a loop over an empty array does. GCC, C++ and the
 * next C standard allow that, but clang's check of pointer arithmetic has no switch for it alone.
 */
#include <stdint.h>

void __ubsan_handle_pointer_overflow_abort(void *place, uintptr_t base, uintptr_t result);
void __wrap___ubsan_handle_pointer_overflow(void *place, uintptr_t base, uintptr_t result);

void __wrap___ubsan_handle_pointer_overflow(void *place, uintptr_t base, uintptr_t result)
{
	if (base || result)
		__ubsan_handle_pointer_overflow_abort(place, base, result);
}
