#pragma once

#include <stddef.h>
#include <stdint.h>

/* SipHash-2-4. Unlike with simpler hashes, knowing the key does not help to make many texts collide. */
uint64_t siphash(const uint64_t key[2], const void *bytes, size_t size);
