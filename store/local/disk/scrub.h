/* Wiping the unused parts of a database page. */
#pragma once

#include "store/local/disk/page.h"

#include <stdint.h>

/*
 * Zeroes the gap and the free blocks of a b-tree page, where SQLite leaves copies of rows that it
 * has moved. Any other page is left alone. `number` counts from 1.
 */
void scrub_page(unsigned char page[PAGE_BYTES], uint32_t number);
