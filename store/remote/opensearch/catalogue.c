#include "store/remote/opensearch/catalogue.h"

#include "store/format/json/json.h"

#include <stdlib.h>

#define FORMAT 1
#define ENTRY_NUMBERS 13

void catalogue_release(struct catalogue **pointer)
{
	struct catalogue *catalogue = *pointer;

	*pointer = NULL;
	if (!catalogue || --catalogue->references > 0)
		return;
	catalogue_release(&catalogue->original);
	buffer_finish(&catalogue->entries);
	settings_finish(&catalogue->settings);
	arena_finish(&catalogue->memory);
	free(catalogue);
}

struct catalogue *catalogue_copy(struct catalogue *original)
{
	struct catalogue *copy = calloc(1, sizeof(*copy));

	if (!copy)
		return NULL;
	copy->references = 1;
	settings_init(&copy->settings);
	buffer_set(&copy->entries, original ? buffer_span(&original->entries) : span_of(""));
	if (original) {
		original->references++;
		copy->original = original;
		copy->revision = original->revision;
		copy->history = original->history;
		copy->index = original->index;
	}
	if (copy->entries.failed ||
	    (original && !settings_copy(&copy->settings, &original->settings)))
		catalogue_release(&copy);
	return copy;
}

static int compare(const struct listed_entry *listed, struct address address)
{
	if (listed->entry.parent != address.parent)
		return listed->entry.parent < address.parent ? -1 : 1;
	if (listed->entry.area != address.area)
		return listed->entry.area < address.area ? -1 : 1;
	return span_compare(listed->name, address.name);
}

static struct address address_of(const struct listed_entry *listed)
{
	return (struct address){listed->entry.parent, listed->entry.area, .name = listed->name};
}

/* The first entry that is not before the address. */
static struct listed_entry *lower_bound(const struct catalogue *catalogue, struct address address)
{
	struct listed_entry *low = catalogue_begin(catalogue);

	for (struct listed_entry *high = catalogue_end(catalogue); low < high;) {
		struct listed_entry *middle = low + (high - low) / 2;

		if (compare(middle, address) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

struct listed_entry *catalogue_find(const struct catalogue *catalogue, struct address address)
{
	struct listed_entry *end = catalogue_end(catalogue);

	if (!address.ino) {
		struct listed_entry *found = lower_bound(catalogue, address);

		return found < end && compare(found, address) == 0 ? found : NULL;
	}
	for (struct listed_entry *each = catalogue_begin(catalogue); each < end; each++)
		if (each->entry.attrs.ino == address.ino)
			return each;
	return NULL;
}

struct listed_entry *catalogue_first(const struct catalogue *catalogue, struct entry_range range,
				     bool from_end)
{
	struct listed_entry *found = NULL;

	if (span_compare(range.after.name, range.prefix) < 0)
		range.after.name = range.prefix;
	for (struct listed_entry *each = lower_bound(catalogue, range.after);
	     each < catalogue_end(catalogue) && (from_end || !found); each++) {
		if (each->entry.parent != range.after.parent ||
		    each->entry.area != range.after.area ||
		    !span_starts_with(each->name, range.prefix))
			break;
		if (compare(each, range.after) > 0)
			found = each;
	}
	return found;
}

int catalogue_insert(struct catalogue *catalogue, struct listed_entry entry, struct error *err)
{
	size_t index =
		(size_t)(lower_bound(catalogue, address_of(&entry)) - catalogue_begin(catalogue));

	buffer_add(&catalogue->entries, &entry, sizeof(entry));
	if (catalogue->entries.failed)
		return error_nomem(err);

	struct listed_entry *place = catalogue_begin(catalogue) + index;
	memmove(place + 1, place, (size_t)(catalogue_end(catalogue) - place - 1) * sizeof(entry));
	*place = entry;
	return 0;
}

void catalogue_remove(struct catalogue *catalogue, struct listed_entry *entry)
{
	memmove(entry, entry + 1, (size_t)(catalogue_end(catalogue) - entry - 1) * sizeof(*entry));
	buffer_truncate(&catalogue->entries, catalogue->entries.size - sizeof(*entry));
}

static void render_numbers(struct buffer *out, const uint64_t *numbers, size_t count)
{
	for (size_t i = 0; i < count; i++)
		buffer_printf(out, "%s%lld", i ? "," : "", (long long)numbers[i]);
}

static bool parse_numbers(struct cursor *cursor, uint64_t *numbers, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		struct span text = cursor_next(cursor) ? cursor_take(cursor) : (struct span){0};

		if (text.size == 0)
			return false;
		numbers[i] = 0;
		for (size_t at = text.data[0] == '-'; at < text.size; at++) {
			if (!is_digit(text.data[at]))
				return false;
			numbers[i] = numbers[i] * 10 + (uint64_t)(text.data[at] - '0');
		}
		if (text.data[0] == '-')
			numbers[i] = -numbers[i];
	}
	return true;
}

static void render_entry(const struct listed_entry *listed, struct buffer *out)
{
	const struct entry *entry = &listed->entry;
	const struct attrs *attrs = &entry->attrs;
	const uint64_t numbers[ENTRY_NUMBERS] = {
		entry->parent,
		entry->area,
		entry->kind,
		attrs->ino,
		attrs->size,
		attrs->mode,
		attrs->uid,
		attrs->gid,
		(uint64_t)attrs->mtime.tv_sec,
		(uint64_t)attrs->mtime.tv_nsec,
		(uint64_t)attrs->ctime.tv_sec,
		(uint64_t)attrs->ctime.tv_nsec,
		listed->blob,
	};
	const struct span texts[] = {listed->name, listed->metadata, listed->data};

	buffer_add_text(out, "[");
	render_numbers(out, numbers, ENTRY_NUMBERS);
	for (size_t i = 0; i < COUNT_OF(texts); i++) {
		buffer_add_text(out, ",");
		json_add_base64(out, texts[i]);
	}
	buffer_add_text(out, "]");
}

void catalogue_render(const struct catalogue *catalogue, struct buffer *out)
{
	const struct index_shape *index = &catalogue->index;
	const uint64_t shape[] = {index->shards, index->has_knn, index->knn_dimension,
				  index->knn_space};

	buffer_printf(out, "{\"format\":%d,\"history\":[", FORMAT);
	render_numbers(out, catalogue->history.stamps, HISTORY_STAMPS);
	buffer_add_text(out, "],\"index\":[");
	render_numbers(out, shape, COUNT_OF(shape));
	buffer_add_text(out, "],\"entries\":[");
	for (const struct listed_entry *each = catalogue_begin(catalogue);
	     each < catalogue_end(catalogue); each++) {
		buffer_add_text(out, each > catalogue_begin(catalogue) ? "," : "");
		render_entry(each, out);
	}
	buffer_add_text(out, "]}");
}

static bool is_sound(const struct listed_entry *listed)
{
	if (listed->entry.kind == KIND_COLLECTION) {
		for (size_t i = 0; i < listed->data.size; i++)
			if (!listed->data.data[i] ||
			    !strchr("0123456789abcdef-", listed->data.data[i]))
				return false;
		return listed->data.size == UUID_SIZE - 1;
	}
	return listed->entry.attrs.ino && !memchr(listed->name.data, 0, listed->name.size);
}

static int parse_entry(struct span json, struct catalogue *catalogue, struct error *err)
{
	struct cursor cursor = cursor_of(json);
	uint64_t n[ENTRY_NUMBERS];

	if (!cursor_accept(&cursor, '[') || !parse_numbers(&cursor, n, ENTRY_NUMBERS) ||
	    n[1] > AREA_DOCUMENTS || n[2] > KIND_FOLDER)
		return fail_reply(err, "an entry");

	struct attrs attrs = {n[3],
			      n[4],
			      n[5] & 07777,
			      (uint32_t)n[6],
			      (uint32_t)n[7],
			      {(time_t)n[8], (long)n[9]},
			      {(time_t)n[10], (long)n[11]}};
	struct listed_entry listed = {{(enum kind)n[2], n[0], (enum area)n[1], attrs},
				      .blob = n[12]};
	struct span *texts[] = {&listed.name, &listed.metadata, &listed.data};
	for (size_t i = 0; i < COUNT_OF(texts); i++) {
		cursor_next(&cursor);
		if (reply_decode(cursor_take(&cursor), &catalogue->memory, texts[i], err) < 0)
			return error_result(err);
	}
	if (listed.metadata.size == 0)
		listed.metadata.data = NULL;
	if (!is_sound(&listed) || (catalogue->entries.size &&
				   compare(catalogue_end(catalogue) - 1, address_of(&listed)) >= 0))
		return fail_reply(err, "an entry");
	if (listed.entry.kind == KIND_SETTINGS &&
	    settings_apply(&catalogue->settings, listed.data, err) < 0)
		return err->code == ENOMEM ? error_result(err) : fail_reply(err, "settings");
	buffer_add(&catalogue->entries, &listed, sizeof(listed));
	return buffer_check(&catalogue->entries, err);
}

int catalogue_parse(struct span json, struct catalogue **out, struct error *err)
{
	CLEANUP(catalogue_release) struct catalogue *catalogue = catalogue_copy(NULL);
	struct cursor history = reply_items(json, "history");
	struct cursor index = reply_items(json, "index");
	struct cursor entries = reply_items(json, "entries");
	uint64_t shape[4];

	if (!catalogue)
		return error_nomem(err);
	if (reply_count(json, "format") > FORMAT)
		return error_set(err, EINVAL, "the store was made by a later vecfs; upgrade");
	if (!parse_numbers(&history, catalogue->history.stamps, HISTORY_STAMPS) ||
	    !parse_numbers(&index, shape, COUNT_OF(shape)) || shape[3] > SPACE_COSINE)
		return fail_reply(err, "a catalogue");
	catalogue->index = (struct index_shape){shape[0], shape[1], shape[2], (enum space)shape[3]};
	while (cursor_next(&entries))
		if (parse_entry(cursor_take(&entries), catalogue, err) < 0)
			return error_result(err);
	if (catalogue->entries.size == 0)
		return fail_reply(err, "a catalogue");
	*out = catalogue;
	catalogue = NULL;
	return 0;
}
