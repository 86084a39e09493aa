#include "fs/file/utf8_stream.h"

#include "store/format/json/text.h"

#define UTF8_MAX 4

/* Whether more bytes could make a character of these. */
static bool begins_character(struct span bytes)
{
	unsigned char lead = (unsigned char)bytes.data[0];
	size_t size = 2 + (lead >= 0xe0) + (lead >= 0xf0);

	for (size_t i = 1; i < bytes.size && i < UTF8_MAX; i++)
		if (!utf8_is_continuation(bytes.data[i]))
			return false;
	return lead >= 0xc2 && lead <= 0xf4 && bytes.size < size;
}

int utf8_stream_check(struct utf8_stream *check, const char *data, size_t start, size_t end,
		      struct error *err)
{
	size_t at = check->whole;

	if (start != check->end)
		for (at = start;
		     at < end && at < start + UTF8_MAX - 1 && utf8_is_continuation(data[at]);)
			at++;
	at += utf8_valid_prefix((struct span){data + at, end - at});
	check->end = end;
	check->whole = at;
	if (at == end || begins_character((struct span){data + at, end - at}))
		return 0;
	return error_set(err, EILSEQ,
			 "byte %zu is not UTF-8; a document is text, so convert the file first",
			 at);
}
