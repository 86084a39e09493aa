#include "store/format/value.h"

#include "store/format/json/json.h"

static enum value_type type_of(struct span json, enum scalar_kind kind)
{
	if (kind == SCALAR_STRING)
		return VALUE_STRING;
	if (kind == SCALAR_BOOLEAN)
		return VALUE_BOOLEAN;
	return memchr(json.data, '.', json.size) || memchr(json.data, 'e', json.size)
		       ? VALUE_DOUBLE
		       : VALUE_INTEGER;
}

int value_parse(struct span json, struct buffer *scratch, struct metadata_value *out,
		struct error *err)
{
	struct scalar scalar = scalar_of_json(json);

	*out = (struct metadata_value){type_of(json, scalar.kind), scalar.kind, scalar.rank, json};
	return out->type == VALUE_STRING ? scalar_string_bytes(json, scratch, &out->text, err) : 0;
}

void value_print(const struct metadata_value *value, struct buffer *out)
{
	if (value->type == VALUE_STRING)
		json_add_string(out, value->text);
	else
		buffer_add_span(out, value->text);
}

int value_compare(const struct metadata_value *a, const struct metadata_value *b)
{
	if (value_class(a) != value_class(b))
		return value_class(a) < value_class(b) ? -1 : 1;
	if (a->type == VALUE_STRING)
		return span_compare(a->text, b->text);
	if (a->kind == b->kind)
		return (a->rank > b->rank) - (a->rank < b->rank);

	/* An integer and a real, which are never equal. */
	struct interval above =
		interval_beyond((struct scalar){.kind = b->kind, .rank = b->rank}, true, false);
	return interval_holds(&above, (struct scalar){.kind = a->kind, .rank = a->rank}) ? 1 : -1;
}
