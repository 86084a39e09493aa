#include "tools/import/reader/nonfinite.h"

#include "store/format/json/words.h"

static const char *const words[] = {"NaN", "Infinity", "-Infinity"};

bool is_nonfinite(struct span value)
{
	for (size_t i = 0; i < COUNT_OF(words); i++)
		if (span_equal(value, span_of(words[i])))
			return true;
	return false;
}

static bool ends_word(char byte)
{
	return is_blank(byte) || strchr("\",:[]{}", byte);
}

int nonfinite_mask(struct span json, struct buffer *out, struct error *err)
{
	buffer_set(out, json);
	if (buffer_check(out, err) < 0)
		return error_result(err);
	for (const char *at = json.data, *end = at + json.size; at < end;) {
		const char *start = at++;

		if (*start == '"')
			at = skip_string(at, end);
		if (ends_word(*start))
			continue;
		while (at < end && !ends_word(*at))
			at++;
		if (is_nonfinite((struct span){start, (size_t)(at - start)}))
			memset(out->data + (start - json.data), '1', (size_t)(at - start));
	}
	return 0;
}
