/* Declarations that all schedscope libraries share. */
#ifndef SCHEDSCOPE_COMMON_H
#define SCHEDSCOPE_COMMON_H

#define SCHEDSCOPE_VERSION "0.1.0"

#ifdef __cplusplus
#define SCHEDSCOPE_API extern "C" __attribute__((visibility("default")))
#else
#define SCHEDSCOPE_API __attribute__((visibility("default")))
#endif

/**
 * Why a call failed. A function that takes one returns a negative errno value on failure and fills it
 * in; on success it leaves it alone. The pointer may be NULL.
 */
struct schedscope_error {
	int code;	   /**< The value that the function returned. */
	char message[508]; /**< One line for a person: the cause and, where there is one, the fix. */
};

#endif
