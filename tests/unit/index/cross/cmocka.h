/*
 * The little of cmocka that test_kernels.c uses, for cross-arm.sh: Debian's cross toolchain comes
 * with no other library than libc. The first failure ends the program.
 */
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct CMUnitTest {
	const char *name;
	void (*test_func)(void **state);
};

#define print_message printf
#define fail_msg(...)                                                                              \
	(printf("%s:%d: ", __FILE__, __LINE__), printf(__VA_ARGS__), puts(""), exit(1))
#define assert_true(condition) ((condition) ? (void)0 : fail_msg("%s", #condition))
#define assert_non_null(pointer) assert_true((pointer) != NULL)
#define assert_int_equal(a, b) assert_true((long long)(a) == (long long)(b))
#define assert_int_not_equal(a, b) assert_true((long long)(a) != (long long)(b))
#define assert_in_range(value, low, high) assert_true((value) >= (low) && (value) <= (high))
#define assert_string_equal(a, b) assert_true(strcmp(a, b) == 0)
#define assert_memory_equal(a, b, size) assert_true(memcmp(a, b, size) == 0)
#define cmocka_unit_test(function)                                                                 \
	{                                                                                          \
#function, function                                                                \
	}
#define cmocka_run_group_tests(tests, setup, teardown)                                             \
	run_tests(tests, sizeof(tests) / sizeof((tests)[0]), setup)

static inline int run_tests(const struct CMUnitTest *tests, size_t count,
			    int (*setup)(void **state))
{
	void *state = NULL;

	setup(&state);
	for (size_t i = 0; i < count; i++) {
		tests[i].test_func(&state);
		printf("passed: %s\n", tests[i].name);
	}
	return 0;
}
