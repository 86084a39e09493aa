/* The links beside a collection's config.json, NAME -> .live/NAME. live/live.c has their table. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* A set of a collection's links, with config.json and records/, fits in 64 bits. */
#define LIVE_LINKS_MAX 61

struct live_links {
	size_t count;
	const char *names[LIVE_LINKS_MAX + 1]; /* ends with NULL, as directory_make wants */
};

/* The links that every collection has, and after them the optional ones if `with_optional`. */
struct live_links live_list_links(bool with_optional);
