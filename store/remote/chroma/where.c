/*
 * A condition that Chroma lacks, or takes in another sense, is left out, and so is whatever would
 * go past the hosted service's quotas. Each add_ function appends one clause and a comma and
 * returns true, or appends nothing.
 */
#include "store/remote/chroma/where.h"

#include "store/format/filter/condition.h"
#include "store/format/json/json.h"

#include <math.h>

#define PREDICATES_MAX 8
#define LISTED_VALUES_MAX 100
#define TEXT_BYTES_MAX 128
#define TRIGRAM 3
/* Up to here, a double tells a whole number from those just beside it. */
#define EXACT_MAX 0x1p51
/* Chroma may read a double back a little changed. */
#define DOUBLE_SLACK 1e-12

struct translation {
	struct buffer *out;
	size_t predicates_left;
};

bool chroma_takes_key(struct span key)
{
	return key.size > 2 && key.data[1] != '#' && key.data[1] != '$' &&
	       !span_starts_with(key, span_of("\"chroma:"));
}

static bool start_predicate(struct translation *translation, const struct condition *condition,
			    const char *operator_name)
{
	if (translation->predicates_left == 0)
		return false;
	translation->predicates_left--;
	buffer_printf(translation->out, "{%s:{\"%s\":", condition->key.data, operator_name);
	return true;
}

/* Joins the `count` clauses from `start` on into one. */
static bool join(struct buffer *out, size_t start, size_t count, const char *operator_name)
{
	CLEANUP(buffer_finish) struct buffer clauses = {0};

	if (count < 2 || out->failed)
		return count > 0;
	buffer_add(&clauses, out->data + start, out->size - start - 1);
	buffer_truncate(out, start);
	buffer_printf(out, "{\"%s\":[%s]},", operator_name, clauses.failed ? "" : clauses.data);
	out->failed |= clauses.failed;
	return true;
}

/* Chroma's integer 2 equals its 2.0, but neither in an array nor when it is negated. */
static bool can_list_values(const struct condition *condition)
{
	bool is_plain = condition->test == TEST_EQUALS && !condition->negated;
	size_t most = condition->test == TEST_EQUALS ? LISTED_VALUES_MAX : 1;

	if (condition->value_count == 0 || condition->value_count > most ||
	    (condition->negated && condition->test == TEST_HAS))
		return false;
	for (size_t i = 0; i < condition->value_count; i++) {
		struct scalar value = condition->values[i];

		if (value.kind != condition->values[0].kind || value.kind == SCALAR_REAL ||
		    (value.kind == SCALAR_INTEGER &&
		     (!is_plain || fabs(scalar_number(value)) >= EXACT_MAX)) ||
		    (value.kind == SCALAR_STRING && strstr(condition->text.data, "\\u0000")))
			return false;
	}
	return true;
}

static bool add_values(struct translation *translation, const struct condition *condition)
{
	bool is_list = condition->value_count > 1;
	const char *name = condition->test == TEST_HAS ? "$contains"
			   : condition->negated	       ? (is_list ? "$nin" : "$ne")
			   : is_list		       ? "$in"
						       : "$eq";
	struct buffer *out = translation->out;

	if (!can_list_values(condition) || !start_predicate(translation, condition, name))
		return false;
	for (size_t i = 0; i < condition->value_count; i++) {
		struct scalar value = condition->values[i];

		buffer_add_text(out, i ? "," : is_list ? "[" : "");
		if (value.kind == SCALAR_STRING)
			buffer_add_span(out, value.text);
		else if (value.kind == SCALAR_BOOLEAN)
			buffer_add_text(out, value.rank ? "true" : "false");
		else
			buffer_printf(out, "%.0f", scalar_number(value));
	}
	buffer_add_text(out, is_list ? "]}}," : "}},");
	return true;
}

/*
 * Chroma cuts the fraction off a bound that it compares with an integer, which with $gte and $lte
 * only lets more through. A whole bound is sent as it is.
 */
static bool add_bound(struct translation *translation, const struct condition *condition,
		      double bound, bool is_lower)
{
	/* The reals below a whole number end one step before it. */
	if (!is_lower && nextafter(bound, INFINITY) == ceil(bound))
		bound = ceil(bound);

	bool is_whole = bound == floor(bound);
	bool is_strict = is_whole && !interval_holds(&condition->interval, scalar_of_double(bound));

	if (isnan(bound) || fabs(bound) >= EXACT_MAX ||
	    !start_predicate(translation, condition,
			     is_lower ? (is_strict ? "$gt" : "$gte")
				      : (is_strict ? "$lt" : "$lte")))
		return false;
	if (is_whole)
		buffer_printf(translation->out, "%lld", (long long)bound);
	else
		json_add_double(translation->out,
				bound + fabs(bound) * (is_lower ? -DOUBLE_SLACK : DOUBLE_SLACK));
	buffer_add_text(translation->out, "}},");
	return true;
}

static bool add_range(struct translation *translation, const struct condition *condition,
		      double low, double high)
{
	size_t start = translation->out->size;
	size_t count = add_bound(translation, condition, low, true);

	count += add_bound(translation, condition, high, false);
	return join(translation->out, start, count, "$and");
}

static bool add_leaf(struct translation *translation, const struct condition *condition)
{
	const struct interval *interval = &condition->interval;

	if (!chroma_takes_key(buffer_span(&condition->key)))
		return false;
	if (condition->test == TEST_BETWEEN && !condition->negated)
		return add_range(translation, condition,
				 scalar_number((struct scalar){SCALAR_REAL,
							       .rank = interval->low[SCALAR_REAL]}),
				 scalar_number((struct scalar){
					 SCALAR_REAL, .rank = interval->high[SCALAR_REAL]}));
	if (condition->test == TEST_EQUALS && !condition->negated && condition->value_count == 1 &&
	    condition->values[0].kind == SCALAR_REAL)
		return add_range(translation, condition, scalar_number(condition->values[0]),
				 scalar_number(condition->values[0]));
	return (condition->test == TEST_EQUALS || condition->test == TEST_HAS) &&
	       add_values(translation, condition);
}

static bool add_condition(struct translation *translation, const struct condition *condition)
{
	size_t start = translation->out->size;
	size_t predicates_left = translation->predicates_left;
	size_t count = 0;

	if (condition->test != TEST_ALL && condition->test != TEST_ANY)
		return add_leaf(translation, condition);
	for (const struct condition *child = condition->children; child; child = child->next) {
		if (add_condition(translation, child)) {
			count++;
		} else if (condition->test == TEST_ANY) {
			buffer_truncate(translation->out, start);
			translation->predicates_left = predicates_left;
			return false;
		}
	}
	return join(translation->out, start, count, condition->test == TEST_ALL ? "$and" : "$or");
}

/* A text that every match has, and that Chroma's index of trigrams is sure to find; or NULL. */
static const struct buffer *find_required_text(const struct condition *condition)
{
	const struct buffer *text = &condition->text;

	if (condition->test == TEST_SUBSTRING && !condition->negated) {
		bool is_plain = text->size >= TRIGRAM && text->size <= TEXT_BYTES_MAX;

		for (size_t i = 0; is_plain && i < text->size; i++)
			is_plain = text->data[i] >= ' ' && text->data[i] <= '~' &&
				   !strchr("%_\\\"", text->data[i]);
		return is_plain ? text : NULL;
	}
	text = NULL;
	if (condition->test == TEST_ALL)
		for (const struct condition *child = condition->children; child && !text;
		     child = child->next)
			text = find_required_text(child);
	return text;
}

int where_from_filter(const struct filter *filter, struct buffer *out, struct error *err)
{
	const struct buffer *text = filter ? find_required_text(&filter->root) : NULL;
	struct translation translation = {out, PREDICATES_MAX - (text != NULL)};
	size_t start = out->size;

	if (!filter)
		return 0;
	buffer_add_text(out, "\"where\":");
	if (!add_condition(&translation, &filter->root))
		buffer_truncate(out, start);
	if (text)
		buffer_printf(out, "\"where_document\":{\"$contains\":\"%s\"},", text->data);
	return buffer_check(out, err);
}
