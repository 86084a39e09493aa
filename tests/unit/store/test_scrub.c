#include "store/local/disk/scrub.h"
#include "tests/unit/random.h"
#include "tests/unit/testing.h"

#include <string.h>

#define FILLER 0xaa
#define CELLS_START 4000
#define FREE_BLOCK 5000
#define FREE_BLOCK_SIZE 100

static void put_u16(unsigned char *at, unsigned value)
{
	at[0] = (unsigned char)(value >> 8);
	at[1] = (unsigned char)value;
}

/* A page of the given type with three cells and one free block, and filler everywhere else. */
static void make_page(unsigned char *page, size_t header, unsigned char type)
{
	memset(page, FILLER, PAGE_BYTES);
	page[header] = type;
	put_u16(page + header + 1, FREE_BLOCK);
	put_u16(page + header + 3, 3);
	put_u16(page + header + 5, CELLS_START);
	put_u16(page + FREE_BLOCK, 0);
	put_u16(page + FREE_BLOCK + 2, FREE_BLOCK_SIZE);
}

static void expect_scrubbed(uint32_t number, unsigned char type, size_t pointers_end)
{
	unsigned char page[PAGE_BYTES];
	unsigned char wanted[PAGE_BYTES];

	make_page(page, number == 1 ? 100 : 0, type);
	memcpy(wanted, page, PAGE_BYTES);
	memset(wanted + pointers_end, 0, CELLS_START - pointers_end);
	memset(wanted + FREE_BLOCK + 4, 0, FREE_BLOCK_SIZE - 4);
	scrub_page(page, number);
	assert_memory_equal(page, wanted, PAGE_BYTES);
}

static void expect_untouched(uint32_t number, unsigned char type)
{
	unsigned char page[PAGE_BYTES];
	unsigned char wanted[PAGE_BYTES];

	make_page(page, 0, type);
	memcpy(wanted, page, PAGE_BYTES);
	scrub_page(page, number);
	assert_memory_equal(page, wanted, PAGE_BYTES);
}

static void the_gap_and_free_blocks_of_each_kind_of_page_are_wiped(void **state)
{
	expect_scrubbed(3, 13, 8 + 6);
	expect_scrubbed(3, 10, 8 + 6);
	expect_scrubbed(3, 5, 12 + 6);
	expect_scrubbed(3, 2, 12 + 6);
	expect_scrubbed(1, 13, 100 + 8 + 6);
}

static void pointer_maps_are_left_alone_though_they_look_like_b_tree_pages(void **state)
{
	const uint32_t period = PAGE_BYTES / 5 + 1;

	expect_untouched(2, 5);
	expect_untouched(2 + period, 2);
	expect_untouched(2 + 100 * period, 5);
	expect_scrubbed(1 + period, 5, 12 + 6);
	expect_scrubbed(3 + period, 5, 12 + 6);
}

static void no_page_number_starts_like_a_b_tree_page(void **state)
{
	for (unsigned first_byte = 0; first_byte <= PAGE_COUNT_MAX >> 24; first_byte++)
		expect_untouched(3, (unsigned char)first_byte);
}

static void a_damaged_page_is_never_wiped_past_its_end(void **state)
{
	unsigned char pages[2][PAGE_BYTES];
	unsigned char beyond[PAGE_BYTES];

	memset(beyond, FILLER, PAGE_BYTES);
	memset(pages[1], FILLER, PAGE_BYTES);
	for (int round = 0; round < 20000; round++) {
		make_page(pages[0], 0, 13);
		put_u16(pages[0] + 1 + 2 * (size_t)random_below(3), random_below(9000));
		put_u16(pages[0] + FREE_BLOCK, random_below(9000));
		put_u16(pages[0] + FREE_BLOCK + 2, random_below(9000));
		scrub_page(pages[0], 3);
		assert_true(memcmp(pages[1], beyond, PAGE_BYTES) == 0);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_gap_and_free_blocks_of_each_kind_of_page_are_wiped),
		cmocka_unit_test(pointer_maps_are_left_alone_though_they_look_like_b_tree_pages),
		cmocka_unit_test(no_page_number_starts_like_a_b_tree_page),
		cmocka_unit_test(a_damaged_page_is_never_wiped_past_its_end),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
