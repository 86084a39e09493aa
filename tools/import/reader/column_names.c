#include "tools/import/reader/column_names.h"

#include <assert.h>
#include <ctype.h>

/* The next byte that counts, in lower case, or -1. */
static int next_letter(struct span *name)
{
	while (name->size) {
		unsigned char letter = (unsigned char)*name->data++;

		name->size--;
		if (!strchr(" _-.#[", letter))
			return tolower(letter);
	}
	return -1;
}

int column_name_compare(struct span a, struct span b)
{
	for (;;) {
		int left = next_letter(&a), right = next_letter(&b);

		if (left != right || left < 0)
			return left - right;
	}
}

static bool is_among(struct span name, const char *words)
{
	while (*words) {
		size_t size = strcspn(words, " ");

		if (column_name_compare(name, (struct span){words, size}) == 0)
			return true;
		words += size + (words[size] == ' ');
	}
	return false;
}

static const struct {
	const char *name, *sure, *likely;
} roles[] = {
	[ROLE_ID] = {"id", "id ids", "uuid key identifier recordid docid documentid chunkid"},
	[ROLE_TEXT] = {"text", "text texts document documents",
		       "content contents pagecontent body doc chunk chunktext passage sentence"},
	[ROLE_VECTOR] = {"vector", "embedding embeddings vector vectors", "emb vec values"},
};

const char *column_role_name(enum column_role role)
{
	assert(role < COUNT_OF(roles));
	return roles[role].name;
}

enum name_match column_name_match(const struct read_options *options, enum column_role role,
				  struct span name)
{
	struct span flag = span_of(options->column[role]);

	if (flag.data) {
		if (flag.size == 0 || column_name_compare(name, flag) != 0)
			return MATCH_NONE;
		return span_equal(name, flag) ? MATCH_SURE : MATCH_LIKELY;
	}
	if (is_among(name, roles[role].sure))
		return MATCH_SURE;
	return is_among(name, roles[role].likely) ? MATCH_LIKELY : MATCH_NONE;
}

bool column_name_is_vector_stem(struct span stem)
{
	return is_among(stem, roles[ROLE_VECTOR].sure) ||
	       is_among(stem, "d e f v x dim dimension emb embed vec feat feature component pc");
}
