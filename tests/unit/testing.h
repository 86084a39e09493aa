/* cmocka, with the headers that it needs first. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <string.h>

#define assert_mentions(message, words)                                                            \
	do {                                                                                       \
		if (!strstr(message, words))                                                       \
			fail_msg("\"%s\" lacks \"%s\"", message, words);                           \
	} while (0)
