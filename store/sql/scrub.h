/* Wiping the unused parts of a database page. */
#pragma once

#include <stdint.h>

#define PAGE_BYTES 8192
/* A page's first byte tells a b-tree page from any other only while page numbers stay below 2^25,
 * since overflow and free-list pages start with one. */
#define PAGE_COUNT_MAX 33554431

/*
 * Zeroes the gap and the free blocks of a b-tree page, where SQLite leaves copies of rows that it
 * has moved. Any other page is left alone. `number` counts from 1.
 */
void scrub_page(unsigned char page[PAGE_BYTES], uint32_t number);
