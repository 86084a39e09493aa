/* Adding and removing texts. postings.h has the layout. */
#include "index/keywords/postings.h"

#include <assert.h>
#include <stdlib.h>

#define POSTING_BYTES_MAX 10
#define ALLOCATION_OVERHEAD 16
/* Twice a section's number must fit in a varint. */
#define COUNT_MAX (UINT32_MAX / 4)
#define PREFETCH_DISTANCE 8

/* Growth is slow, so that memory stays in proportion to the text. */
static uint32_t grown(uint32_t needed)
{
	return needed + needed / 6 + 16;
}

int inverted_index_create(struct inverted_index **out, struct error *err)
{
	struct inverted_index *index = calloc(1, sizeof(*index));

	if (!index)
		return error_nomem(err);
	index->section_end = 1;
	*out = index;
	return 0;
}

static void list_finish(struct inverted_index *index, struct posting_list *list)
{
	if (list->capacity > INLINE_BYTES) {
		index->posting_bytes -= list->capacity + ALLOCATION_OVERHEAD;
		free(list->address);
	}
}

void inverted_index_destroy(struct inverted_index *index)
{
	if (!index)
		return;
	for (uint32_t i = 0; i < index->list_count; i++)
		list_finish(index, &index->lists[i]);
	assert(index->posting_bytes == 0);
	free(index->lists);
	free(index->slots);
	free(index->sections);
	free(index->lengths);
	free(index->first_sections);
	free(index);
}

size_t inverted_index_memory(const struct inverted_index *index)
{
	return sizeof(*index) + index->posting_bytes +
	       index->list_capacity * (sizeof(*index->lists) + 2 * sizeof(*index->slots)) +
	       index->section_capacity * (sizeof(*index->sections) + sizeof(*index->lengths)) +
	       index->owner_capacity * sizeof(*index->first_sections);
}

static uint32_t *home_slot(const struct inverted_index *index, uint64_t term)
{
	return index->slots + ((term >> 32) * 2 * index->list_capacity >> 32);
}

/* The slot that has the term, or else the empty one where it belongs. */
static uint32_t *find_slot(const struct inverted_index *index, uint64_t term)
{
	uint32_t *slot = home_slot(index, term);

	while (*slot && index->lists[*slot - 1].term != term)
		if (++slot == index->slots + 2 * (size_t)index->list_capacity)
			slot = index->slots;
	return slot;
}

const struct posting_list *posting_list_find(const struct inverted_index *index, uint64_t term)
{
	uint32_t found = index->list_count ? *find_slot(index, term) : 0;

	return found ? &index->lists[found - 1] : NULL;
}

static void fill_slots(struct inverted_index *index)
{
	memset(index->slots, 0, 2 * (size_t)index->list_capacity * sizeof(*index->slots));
	for (uint32_t i = 0; i < index->list_count; i++)
		*find_slot(index, index->lists[i].term) = i + 1;
}

/* A failure changes nothing. */
static bool resize_lists(struct inverted_index *index, uint32_t capacity)
{
	uint32_t *slots = reallocarray(NULL, capacity, 2 * sizeof(*slots));
	struct posting_list *lists =
		slots ? reallocarray(index->lists, capacity, sizeof(*lists)) : NULL;

	if (!lists) {
		free(slots);
		return false;
	}
	free(index->slots);
	index->slots = slots;
	index->lists = lists;
	index->list_capacity = capacity;
	fill_slots(index);
	return true;
}

static bool resize_sections(struct inverted_index *index, uint32_t capacity)
{
	struct section *sections = reallocarray(index->sections, capacity, sizeof(*sections));

	if (!sections)
		return false;
	index->sections = sections;
	if (capacity < index->section_capacity)
		index->section_capacity = capacity;

	uint32_t *lengths = reallocarray(index->lengths, capacity, sizeof(*lengths));
	if (!lengths)
		return false;
	index->lengths = lengths;
	index->section_capacity = capacity;
	return true;
}

static bool make_room_for_owner(struct inverted_index *index, uint32_t owner)
{
	if (owner < index->owner_capacity)
		return true;

	uint32_t capacity = grown(owner);
	uint32_t *firsts = reallocarray(index->first_sections, capacity, sizeof(*firsts));
	if (!firsts)
		return false;
	memset(firsts + index->owner_capacity, 0,
	       (capacity - index->owner_capacity) * sizeof(*firsts));
	index->first_sections = firsts;
	index->owner_capacity = capacity;
	return true;
}

static uint8_t *list_bytes(struct posting_list *list)
{
	return list->capacity > INLINE_BYTES ? list->address : list->bytes;
}

static bool resize_list(struct inverted_index *index, struct posting_list *list, uint32_t capacity)
{
	bool was_inline = list->capacity == INLINE_BYTES;
	uint8_t *bytes = realloc(was_inline ? NULL : list->address, capacity);

	assert(capacity > INLINE_BYTES && capacity >= list->size);
	if (!bytes)
		return false;
	if (was_inline) {
		memcpy(bytes, list->bytes, list->size);
		index->posting_bytes += INLINE_BYTES + ALLOCATION_OVERHEAD;
	}
	index->posting_bytes = index->posting_bytes - list->capacity + capacity;
	list->address = bytes;
	list->capacity = capacity;
	return true;
}

static uint8_t *varint_put(uint8_t *out, uint32_t value)
{
	for (; value >= 0x80; value >>= 7)
		*out++ = (uint8_t)(value | 0x80);
	*out++ = (uint8_t)value;
	return out;
}

static bool add_posting(struct inverted_index *index, struct posting_list *list, uint32_t section,
			uint32_t count)
{
	uint8_t posting[POSTING_BYTES_MAX];
	uint8_t *end = varint_put(posting, 2 * (section - list->last_section) + (count != 1));

	assert(section > list->last_section);
	if (count != 1)
		end = varint_put(end, count);

	uint32_t size = list->size + (uint32_t)(end - posting);
	if (size > list->capacity && !resize_list(index, list, grown(size)))
		return false;
	for (const uint8_t *byte = posting; byte < end; byte++)
		list_bytes(list)[list->size++] = *byte;
	list->last_section = section;
	list->count++;
	return true;
}

static bool add_section(struct inverted_index *index, uint32_t owner,
			const struct counted_section *section, const struct term_count *counts)
{
	uint32_t number = index->section_end;
	uint32_t most_lists = index->list_count + section->terms;

	if (number > COUNT_MAX || most_lists > COUNT_MAX ||
	    (number >= index->section_capacity && !resize_sections(index, grown(number))) ||
	    (most_lists > index->list_capacity && !resize_lists(index, grown(most_lists))))
		return false;
	index->sections[number] = (struct section){owner, section->at};
	index->lengths[number] = section->words;
	index->section_end++;
	index->live_sections++;
	index->live_words += section->words;

	for (uint32_t i = 0; i < section->terms; i++) {
		if (i + PREFETCH_DISTANCE < section->terms)
			__builtin_prefetch(home_slot(index, counts[i + PREFETCH_DISTANCE].term));

		uint32_t *slot = find_slot(index, counts[i].term);
		if (!*slot) {
			index->lists[index->list_count] = (struct posting_list){
				.term = counts[i].term, .capacity = INLINE_BYTES};
			*slot = ++index->list_count;
		}
		if (!add_posting(index, &index->lists[*slot - 1], number, counts[i].count))
			return false;
	}
	return true;
}

int inverted_index_add(struct inverted_index *index, uint32_t owner,
		       const struct counted_text *text, struct error *err)
{
	const struct counted_section *sections =
		(const struct counted_section *)text->sections.data;
	const struct term_count *counts = (const struct term_count *)text->counts.data;
	size_t count = text->sections.size / sizeof(*sections);

	if (count == 0)
		return 0;
	if (!make_room_for_owner(index, owner))
		return error_nomem(err);
	assert(index->first_sections[owner] == 0);
	index->first_sections[owner] = index->section_end;
	for (size_t i = 0; i < count; counts += sections[i++].terms)
		if (!add_section(index, owner, &sections[i], counts))
			return error_nomem(err);
	return 0;
}

/* In place: a step that spans dropped postings takes no more bytes than their steps did. */
static void compact_list(struct inverted_index *index, struct posting_list *list,
			 const uint32_t *new_numbers)
{
	struct posting_cursor cursor = posting_first(list);

	list->size = list->count = list->last_section = 0;
	for (; cursor.section != NO_SECTION; posting_advance(&cursor)) {
		if (new_numbers[cursor.section])
			add_posting(index, list, new_numbers[cursor.section], cursor.count);
		assert(list_bytes(list) + list->size <= cursor.next);
	}
	if (list->size && list->capacity > grown(list->size))
		resize_list(index, list, grown(list->size));
}

/* Where memory is short it does less, or nothing. */
static void compact(struct inverted_index *index)
{
	CLEANUP(free_pointer) uint32_t *new_numbers = calloc(index->section_end, sizeof(uint32_t));
	uint32_t end = 1;
	uint32_t kept = 0;

	if (!new_numbers)
		return;
	for (uint32_t old = 1; old < index->section_end; old++) {
		uint32_t owner = index->sections[old].owner;

		if (owner == REMOVED)
			continue;
		if (index->first_sections[owner] == old)
			index->first_sections[owner] = end;
		index->sections[end] = index->sections[old];
		index->lengths[end] = index->lengths[old];
		new_numbers[old] = end++;
	}
	index->section_end = end;
	index->removed_words = 0;
	if (index->section_capacity > 2 * grown(end))
		resize_sections(index, grown(end));

	for (struct posting_list *list = index->lists; list < index->lists + index->list_count;
	     list++) {
		compact_list(index, list, new_numbers);
		if (list->count)
			index->lists[kept++] = *list;
		else
			list_finish(index, list);
	}
	index->list_count = kept;
	if (index->list_capacity <= 2 * grown(kept) || !resize_lists(index, grown(kept)))
		fill_slots(index);
}

bool inverted_index_has_words(const struct inverted_index *index, uint32_t owner)
{
	return owner < index->owner_capacity && index->first_sections[owner] != 0;
}

void inverted_index_remove(struct inverted_index *index, uint32_t owner)
{
	if (!inverted_index_has_words(index, owner))
		return;
	for (uint32_t number = index->first_sections[owner];
	     number < index->section_end && index->sections[number].owner == owner; number++) {
		index->sections[number].owner = REMOVED;
		index->live_sections--;
		index->live_words -= index->lengths[number];
		index->removed_words += index->lengths[number];
		index->lengths[number] = 0;
	}
	index->first_sections[owner] = 0;
	if (index->removed_words > index->live_words / 2)
		compact(index);
}
