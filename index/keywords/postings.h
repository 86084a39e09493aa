/*
 * The inside of an inverted index.
 *
 * Sections are numbered from 1 in the order in which they were added, so those of one text are
 * neighbours, and a posting list only grows at its end. Removing a text just marks its sections.
 * Compaction drops their postings and numbers the rest anew.
 *
 * A posting is a varint of twice the step from the section before, plus 1 if the term's count is
 * not
 * 1. That count then follows, as another varint.
 */
#pragma once

#include "index/keywords/inverted_index.h"

#define REMOVED UINT32_MAX
#define NO_SECTION UINT32_MAX
#define INLINE_BYTES 8

struct posting_list {
	uint64_t term;
	union {
		uint8_t bytes[INLINE_BYTES]; /* most terms are rare enough for these */
		uint8_t *address;
	};
	uint32_t size, capacity; /* in bytes */
	uint32_t count;		 /* with removed sections */
	uint32_t last_section;
};

struct section {
	uint32_t owner; /* or REMOVED */
	struct range at;
};

struct inverted_index {
	struct posting_list *lists;
	uint32_t list_count, list_capacity;
	uint32_t *slots;      /* an open-addressed table of list + 1, twice the capacity */
	size_t posting_bytes; /* outside the lists */

	struct section *sections;
	uint32_t *lengths; /* in words, by section; 0 once it is removed */
	uint32_t section_end, section_capacity;
	uint32_t live_sections;
	uint64_t live_words, removed_words;

	uint32_t *first_sections; /* by owner; 0 for none */
	uint32_t owner_capacity;
};

/* NULL if no section has had the term since the last compaction. */
const struct posting_list *posting_list_find(const struct inverted_index *index, uint64_t term);

struct posting_cursor {
	const uint8_t *next, *end;
	uint32_t section; /* NO_SECTION after the last */
	uint32_t count;
};

static inline uint32_t varint_take(const uint8_t **next)
{
	uint32_t value = *(*next)++;

	if (value < 0x80)
		return value;
	value &= 0x7f;
	for (unsigned shift = 7;; shift += 7) {
		uint32_t byte = *(*next)++;

		value |= (byte & 0x7f) << shift;
		if (byte < 0x80)
			return value;
	}
}

static inline void posting_advance(struct posting_cursor *cursor)
{
	if (cursor->next == cursor->end) {
		cursor->section = NO_SECTION;
		return;
	}

	uint32_t head = varint_take(&cursor->next);
	cursor->section += head / 2;
	cursor->count = head % 2 ? varint_take(&cursor->next) : 1;
}

/* At the first posting of a list, which may be NULL. */
static inline struct posting_cursor posting_first(const struct posting_list *list)
{
	struct posting_cursor cursor = {0};

	if (list) {
		cursor.next = list->capacity > INLINE_BYTES ? list->address : list->bytes;
		cursor.end = cursor.next + list->size;
	}
	posting_advance(&cursor);
	return cursor;
}
