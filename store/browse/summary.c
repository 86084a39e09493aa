/* `summary`: a collection's counts and settings, and a few lines on each key. It fits 80 columns.
 */
#include "store/browse.h"
#include "store/browse/value_name.h"
#include "store/format/display.h"
#include "store/format/json/words.h"
#include "store/records.h"

#include <sys/param.h>

#define KEYS_MAX 200
/* A key with no more values than this has them all shown. Any other has its commonest few. */
#define ALL_VALUES_MAX 10
#define COMMONEST_VALUES 5
/* Among many, a value is worth showing if this share of the key's records have it. */
#define COMMON_TEXT_SHARE 0.01
#define COMMON_NUMBER_SHARE 0.1

#define LINE_COLUMNS 80
#define VALUE_COLUMNS 36
#define BAR_COLUMNS 20

struct summary {
	struct collection *collection;
	const struct cancel *cancel;
	struct buffer *out;
	uint64_t records;
};

static const char *plural(uint64_t count)
{
	return count == 1 ? "" : "s";
}

/* Only the whole is 100%, and nothing that exists is 0%. */
static void add_percent(struct buffer *out, uint64_t part, uint64_t whole, int width)
{
	double percent = 100 * (double)part / (double)MAX(whole, part);

	if (percent < 1)
		buffer_printf(out, "%*s%%", width, "<1");
	else
		buffer_printf(out, "%*.0f%%", width, part < whole ? MIN(percent, 99) : 100);
}

static void add_heading(struct buffer *out, struct span title, const struct collection_stats *stats)
{
	const struct collection_info *info = &stats->info;

	display_add_text(out, title, LINE_COLUMNS);
	buffer_printf(out, "\n\n  Records   %s", display_count(info->records).text);
	if (info->vectors != info->records)
		buffer_printf(out, ", with %s vector%s", display_count(info->vectors).text,
			      plural(info->vectors));
	buffer_add_text(out, "\n  Size      ");
	if (stats->store_bytes != STORE_BYTES_UNKNOWN)
		buffer_printf(out, "%s in the store, ", display_size(stats->store_bytes).text);
	if (info->records && !info->bytes)
		buffer_add_text(out, "not known to the server");
	else
		buffer_printf(out, "%s as JSON", display_size(info->bytes).text);
	buffer_printf(out, "\n  Space     %s", settings_space_name(info->space));
	if (info->dimension)
		buffer_printf(out, ", %s dimension%s", display_count(info->dimension).text,
			      plural(info->dimension));
	buffer_add_text(out, "\n  Embedder  ");
	display_add_text(out, span_of(info->embedder[0] ? info->embedder : "none"),
			 LINE_COLUMNS - 12);
	buffer_add_text(out, "\n");
}

static void add_key_line(const struct summary *summary, const struct browse_item *key,
			 uint64_t values)
{
	static const char *const type_names[VALUE_TYPES] = {
		[VALUE_INTEGER] = "integer",
		[VALUE_DOUBLE] = "double",
		[VALUE_STRING] = "string",
		[VALUE_BOOLEAN] = "boolean",
	};
	struct buffer *out = summary->out;
	const char *separator = "";

	buffer_add_text(out, "\n");
	display_add_text(out, key->text.size ? key->text : span_of("\"\""), VALUE_COLUMNS);
	buffer_add_text(out, "  (");
	for (size_t type = 0; type < VALUE_TYPES; type++) {
		if (key->by_type[type]) {
			buffer_printf(out, "%s%s", separator, type_names[type]);
			separator = " or ";
		}
	}
	if (key->arrays)
		buffer_add_text(out, !values			   ? "empty array"
				     : key->arrays == key->records ? " array"
								   : ", or array");
	buffer_printf(out, ")  %s value%s, set in ", display_count(values).text, plural(values));
	if (key->records >= summary->records) {
		buffer_add_text(out, "every record\n");
		return;
	}
	buffer_printf(out, "%s record%s, ", display_count(key->records).text, plural(key->records));
	add_percent(out, key->records, summary->records, 0);
	buffer_add_text(out, "\n");
}

/* With no `out`, it only measures. Returns the columns. */
static size_t add_value(struct buffer *out, struct span json)
{
	CLEANUP(buffer_finish) struct buffer text = {0};

	value_add_text(&text, json);
	if (!out)
		return MIN(display_width(buffer_span(&text)), VALUE_COLUMNS);
	out->failed |= text.failed;
	return display_add_text(out, buffer_span(&text), VALUE_COLUMNS);
}

static void add_bar(struct buffer *out, uint64_t count, uint64_t longest)
{
	static const char *const eighths[] = {"", "▏", "▎", "▍", "▌", "▋", "▊", "▉"};
	uint64_t length = MAX(count * BAR_COLUMNS * COUNT_OF(eighths) / longest, 1);

	for (uint64_t i = 0; i < length / COUNT_OF(eighths); i++)
		buffer_add_text(out, "█");
	buffer_add_text(out, eighths[length % COUNT_OF(eighths)]);
}

static void add_commonest(const struct summary *summary, const struct browse_page *values,
			  size_t count)
{
	uint64_t most = values->items[0].records;
	int digits = (int)strlen(display_count(most).text);
	struct buffer *out = summary->out;
	size_t width = 0;

	for (size_t i = 0; i < count; i++)
		width = MAX(width, add_value(NULL, values->items[i].text));
	for (const struct browse_item *value = values->items; value < values->items + count;
	     value++) {
		buffer_add_text(out, "  ");

		size_t used = add_value(out, value->text);
		buffer_printf(out, "%*s  %*s  ", (int)(width - MIN(used, width)), "", digits,
			      display_count(value->records).text);
		add_percent(out, value->records, summary->records, 3);
		buffer_add_text(out, "  ");
		add_bar(out, value->records, most);
		buffer_add_text(out, "\n");
	}
	if (count < values->total)
		buffer_printf(out, "  and %s more\n", display_count(values->total - count).text);
}

/* That of the numbers if there are any, and otherwise that of the strings. */
static int add_range(const struct summary *summary, struct span key, struct error *err)
{
	CLEANUP(browse_page_finish) struct browse_page low = {0}, high = {0};
	struct browse ascending = {.key = key, .order = BROWSE_ASCENDING, .limit = 1};
	struct browse descending = {.key = key, .order = BROWSE_DESCENDING, .limit = 1};
	struct buffer *out = summary->out;

	if (records_browse(summary->collection, &ascending, &low, summary->cancel, err) < 0 ||
	    records_browse(summary->collection, &descending, &high, summary->cancel, err) < 0)
		return error_result(err);
	if (low.count == 0 || high.count == 0)
		return 0;
	buffer_add_text(out, "  ");
	if (scalar_of_json(low.items->text).kind < NUMBER_KINDS &&
	    scalar_of_json(high.items->text).kind < NUMBER_KINDS) {
		range_add_text(out, low.items->text, high.items->text);
	} else {
		add_value(out, low.items->text);
		buffer_add_text(out, "  to  ");
		add_value(out, high.items->text);
	}
	buffer_add_text(out, "\n");
	return 0;
}

static int add_key(const struct summary *summary, const struct browse_item *key, struct error *err)
{
	CLEANUP(browse_page_finish) struct browse_page values = {0};
	struct browse browse = {
		.key = key->text, .order = BROWSE_COMMONEST, .limit = ALL_VALUES_MAX};

	if (cancel_check(summary->cancel, err) < 0 ||
	    records_browse(summary->collection, &browse, &values, summary->cancel, err) < 0)
		return error_result(err);
	add_key_line(summary, key, values.total);
	if (values.count == 0)
		return 0;
	if (values.total <= ALL_VALUES_MAX) {
		add_commonest(summary, &values, values.count);
		return 0;
	}

	/* Strings that start with a digit, such as dates, have an order that means something. */
	const struct browse_item *commonest = values.items;
	bool has_numbers = key->by_type[VALUE_INTEGER] || key->by_type[VALUE_DOUBLE];
	bool is_ordered = has_numbers || is_digit(commonest->text.data[1]);
	double share = is_ordered && !(has_numbers && key->by_type[VALUE_STRING])
			       ? COMMON_NUMBER_SHARE
			       : COMMON_TEXT_SHARE;
	bool has_common = commonest->records > 1 &&
			  (double)commonest->records >= share * (double)key->records;

	if ((is_ordered || !has_common) && add_range(summary, key->text, err) < 0)
		return error_result(err);
	if (has_common)
		add_commonest(summary, &values, MIN(values.count, COMMONEST_VALUES));
	return 0;
}

int summary_render(struct collection *collection, struct span title, const struct cancel *cancel,
		   struct buffer *out, struct error *err)
{
	CLEANUP(browse_page_finish) struct browse_page keys = {0};
	struct collection_stats stats;

	if (collection_get_stats(collection, &stats, err) < 0 ||
	    records_browse(collection, &(struct browse){.limit = KEYS_MAX}, &keys, cancel, err) < 0)
		return error_result(err);

	struct summary summary = {collection, cancel, out, keys.matches};
	add_heading(out, title, &stats);
	buffer_printf(out, keys.total ? "  Metadata  %s key%s\n" : "  Metadata  none\n",
		      display_count(keys.total).text, plural(keys.total));
	for (size_t i = 0; i < keys.count; i++)
		if (add_key(&summary, &keys.items[i], err) < 0)
			return error_result(err);
	if (keys.count < keys.total)
		buffer_printf(out, "\nand %s more, which .live/by/ lists\n",
			      display_count(keys.total - keys.count).text);
	return buffer_check(out, err);
}
