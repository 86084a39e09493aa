/*
 * A term is the key as JSON, then = for a value or @ for a member of an array, then a letter for
 * the kind, and then the value: a string's bytes, or else its rank in 16 hex digits.
 */
#include "store/remote/opensearch/terms.h"

#include "store/format/filter/condition.h"
#include "store/format/json/json.h"
#include "store/format/json/text.h"

#include <sys/param.h>
#include <xxhash.h>

/* A longer key is hashed. A longer string has a term for its start, and one for its hash. */
#define TEXT_BYTES 256
/* The server's limits are 1,024 clauses, 20 levels, and 65,536 terms in a clause. */
#define CLAUSES_MAX 512
#define DEPTH_MAX 8
#define TERMS_MAX 65536

#define MATCH_ALL "{\"match_all\":{}}"
#define SUBSTRING_SCRIPT                                                                           \
	"doc['text'].size() > 0 && doc['text'].value.utf8ToString().contains(params.text)"

static const char kind_letters[] = {
	[SCALAR_INTEGER] = 'i', [SCALAR_REAL] = 'r', [SCALAR_BOOLEAN] = 'b', [SCALAR_STRING] = 's'};

struct writer {
	struct buffer *out;
	struct buffer term, scratch;
	size_t clauses;
	bool is_exact;
	struct error *err;
	int rc;
};

static int writer_end(struct writer *writer)
{
	bool failed = writer->term.failed || writer->out->failed;

	buffer_finish(&writer->term);
	buffer_finish(&writer->scratch);
	return writer->rc == 0 && failed ? error_nomem(writer->err) : writer->rc;
}

static void add_hash(struct buffer *term, struct span text)
{
	XXH128_hash_t hash = XXH3_128bits(text.data, text.size);

	buffer_printf(term, "#%016" PRIx64 "%016" PRIx64, hash.high64, hash.low64);
}

static void start_term(struct writer *writer, struct span key, const char *marks)
{
	buffer_truncate(&writer->term, 0);
	if (key.size > TEXT_BYTES)
		add_hash(&writer->term, key);
	else
		buffer_add_span(&writer->term, key);
	buffer_add_text(&writer->term, marks);
}

static void print_term(struct writer *writer, const char *before, const char *after)
{
	buffer_add_text(writer->out, before);
	json_add_string(writer->out, buffer_span(&writer->term));
	buffer_add_text(writer->out, after);
}

static struct span bytes_of(struct writer *writer, struct scalar value)
{
	struct span bytes = span_of("");

	if (writer->rc == 0)
		writer->rc = scalar_string_bytes(value.text, &writer->scratch, &bytes, writer->err);
	return bytes;
}

/* Sets the term that equal values share. Returns the bytes of a string. */
static struct span set_term(struct writer *writer, struct span key, const char *place,
			    struct scalar value)
{
	struct span bytes = value.kind == SCALAR_STRING ? bytes_of(writer, value) : span_of("");

	start_term(writer, key, place);
	if (bytes.size >= TEXT_BYTES) {
		add_hash(&writer->term, bytes);
		return bytes;
	}
	buffer_add(&writer->term, &kind_letters[value.kind], 1);
	if (value.kind == SCALAR_STRING)
		buffer_add_span(&writer->term, bytes);
	else
		buffer_printf(&writer->term, "%016" PRIx64, value.rank);
	return bytes;
}

static void add_value_terms(struct writer *writer, struct span key, struct span json)
{
	struct cursor members = cursor_of(json);

	if (cursor_accept(&members, '[')) {
		start_term(writer, key, "@");
		print_term(writer, "", ",");
		while (cursor_next(&members)) {
			set_term(writer, key, "@", scalar_of_json(cursor_take(&members)));
			print_term(writer, "", ",");
		}
		return;
	}

	struct span bytes = set_term(writer, key, "=", scalar_of_json(json));
	print_term(writer, "", ",");
	if (bytes.size < TEXT_BYTES)
		return;

	size_t size = TEXT_BYTES;
	while (size < bytes.size && utf8_is_continuation(bytes.data[size]))
		size++;
	start_term(writer, key, "=s");
	buffer_add(&writer->term, bytes.data, size);
	print_term(writer, "", ",");
}

int terms_render(struct span metadata, struct buffer *out, struct error *err)
{
	struct writer writer = {out, .err = err};
	struct cursor cursor = cursor_of(metadata);

	for (cursor_accept(&cursor, '{'); cursor_next(&cursor);) {
		struct span key = cursor_take_key(&cursor);

		add_value_terms(&writer, key, cursor_take(&cursor));
	}
	return writer_end(&writer);
}

/* The part of a test's operand that every match starts with, as far as terms can tell. */
static struct span known_prefix(const struct condition *condition)
{
	struct span text = buffer_span(&condition->text);

	if (condition->test == TEST_BEYOND || !text.data)
		return span_of("");
	if (condition->test == TEST_GLOB)
		text.size = strcspn(text.data, "*?[\\");
	text.size = utf8_valid_prefix((struct span){text.data, MIN(text.size, TEXT_BYTES - 1)});
	return text;
}

static bool is_exact(const struct condition *condition)
{
	if (condition->test == TEST_PATTERN || condition->test == TEST_GLOB)
		return false;
	return !condition_tests_string(condition) || condition->text.size < TEXT_BYTES;
}

/* On the field of ids if `key` is absent. */
static void write_string_test(struct writer *writer, const struct condition *condition,
			      struct span key)
{
	const char *field = key.data ? "terms" : "id";

	start_term(writer, key, key.data ? "=s" : "");
	if (condition->test != TEST_BEYOND || !is_exact(condition)) {
		buffer_add_span(&writer->term, known_prefix(condition));
		buffer_printf(writer->out, "{\"prefix\":{\"%s\":", field);
		print_term(writer, "", "}}");
		return;
	}
	buffer_add_span(&writer->term, buffer_span(&condition->text));
	buffer_printf(writer->out, "{\"range\":{\"%s\":{\"%s%s\":", field,
		      condition->above ? "gt" : "lt", condition->inclusive ? "e" : "");
	print_term(writer, "", "");
	if (key.data) {
		start_term(writer, key, condition->above ? "=t" : "=s");
		print_term(writer, condition->above ? ",\"lt\":" : ",\"gte\":", "");
	}
	buffer_add_text(writer->out, "}}}");
}

static void write_interval(struct writer *writer, struct span key, const struct interval *interval)
{
	buffer_add_text(writer->out, "{\"bool\":{\"should\":[");
	for (enum scalar_kind kind = 0; kind < NUMBER_KINDS; kind++) {
		buffer_add_text(writer->out, kind ? "," : "");
		if (interval->low[kind] > interval->high[kind]) {
			buffer_add_text(writer->out, "{\"match_none\":{}}");
			continue;
		}
		set_term(writer, key, "=", (struct scalar){kind, .rank = interval->low[kind]});
		print_term(writer, "{\"range\":{\"terms\":{\"gte\":", "");
		set_term(writer, key, "=", (struct scalar){kind, .rank = interval->high[kind]});
		print_term(writer, ",\"lte\":", "}}}");
	}
	buffer_add_text(writer->out, "]}}");
}

/* Prints the writer's term as the one at `index` in a list that end_terms closes. */
static void list_term(struct writer *writer, const char *field, size_t index)
{
	if (index % TERMS_MAX == 0)
		buffer_printf(writer->out, "%s{\"terms\":{\"%s\":[",
			      index ? "]}}," : "{\"bool\":{\"should\":[", field);
	print_term(writer, index % TERMS_MAX ? "," : "", "");
}

static void end_terms(struct writer *writer, size_t count)
{
	buffer_add_text(writer->out, count ? "]}}]}}" : "{\"match_none\":{}}");
}

static void write_exists(struct writer *writer, struct span key)
{
	start_term(writer, key, "");
	print_term(writer, "{\"prefix\":{\"terms\":", "}}");
}

static void write_key_test(struct writer *writer, const struct condition *condition)
{
	struct span key = buffer_span(&condition->key);

	if (condition->test == TEST_EXISTS) {
		write_exists(writer, key);
	} else if (condition->test == TEST_BETWEEN) {
		write_interval(writer, key, &condition->interval);
	} else if (condition_tests_string(condition)) {
		write_string_test(writer, condition, key);
	} else {
		for (size_t i = 0; i < condition->value_count; i++) {
			set_term(writer, key, condition->test == TEST_HAS ? "@" : "=",
				 condition->values[i]);
			list_term(writer, "terms", i);
		}
		end_terms(writer, condition->value_count);
	}
}

static void write_id_test(struct writer *writer, const struct condition *condition)
{
	size_t count = 0;

	if (condition->test == TEST_EXISTS) {
		buffer_add_text(writer->out, MATCH_ALL);
		return;
	}
	if (condition_tests_string(condition)) {
		write_string_test(writer, condition, (struct span){0});
		return;
	}
	for (size_t i = 0; condition->test == TEST_EQUALS && i < condition->value_count; i++) {
		if (condition->values[i].kind != SCALAR_STRING)
			continue;
		buffer_set(&writer->term, bytes_of(writer, condition->values[i]));
		list_term(writer, "id", count++);
	}
	end_terms(writer, count);
}

static void write_leaf(struct writer *writer, const struct condition *condition)
{
	if (condition->test == TEST_SUBSTRING) {
		buffer_set(&writer->term, buffer_span(&condition->text));
		print_term(writer,
			   "{\"script\":{\"script\":{\"source\":\"" SUBSTRING_SCRIPT
			   "\",\"params\":{\"text\":",
			   "}}}}");
	} else if (condition->is_on_id) {
		buffer_add_text(writer->out, "{\"bool\":{\"should\":[");
		write_key_test(writer, condition);
		buffer_add_text(writer->out, ",{\"bool\":{\"filter\":");
		write_id_test(writer, condition);
		buffer_add_text(writer->out, ",\"must_not\":");
		write_exists(writer, buffer_span(&condition->key));
		buffer_add_text(writer->out, "}}]}}");
	} else {
		write_key_test(writer, condition);
	}
}

/* Only leaves are negated, so any condition may be replaced by one that matches more. */
static void write_condition(struct writer *writer, const struct condition *condition, int depth)
{
	bool is_branch = condition->test == TEST_ALL || condition->test == TEST_ANY;
	/* The field of the text cannot tell an empty document from none. */
	bool is_beyond_terms = condition->test == TEST_PATTERN ||
			       (condition->test == TEST_SUBSTRING && condition->text.size == 0) ||
			       (condition->negated && !is_exact(condition));
	size_t clauses = condition->is_on_id ? 4 : 2;

	for (const struct condition *child = condition->children; child; child = child->next)
		clauses++;
	if (is_beyond_terms || depth > DEPTH_MAX || writer->clauses + clauses > CLAUSES_MAX) {
		writer->is_exact = false;
		buffer_add_text(writer->out, MATCH_ALL);
		return;
	}
	writer->clauses += clauses;
	if (!is_branch) {
		writer->is_exact &= is_exact(condition);
		buffer_add_text(writer->out, condition->negated ? "{\"bool\":{\"must_not\":" : "");
		write_leaf(writer, condition);
		buffer_add_text(writer->out, condition->negated ? "}}" : "");
		return;
	}
	buffer_add_text(writer->out, condition->test == TEST_ALL
					     ? "{\"bool\":{\"filter\":[" MATCH_ALL
					     : "{\"bool\":{\"should\":[{\"match_none\":{}}");
	for (const struct condition *child = condition->children; child; child = child->next) {
		buffer_add_text(writer->out, ",");
		write_condition(writer, child, depth + 1);
	}
	buffer_add_text(writer->out, "]}}");
}

int scope_render(struct record_scope scope, struct buffer *out, struct error *err)
{
	struct writer writer = {out, .is_exact = true, .err = err};

	buffer_add_text(out, scope.ids ? "{\"bool\":{\"filter\":[" : "");
	if (scope.filter)
		write_condition(&writer, &scope.filter->root, 0);
	else
		buffer_add_text(out, MATCH_ALL);
	if (scope.ids) {
		buffer_add_text(out, ",");
		for (size_t i = 0; i < scope.ids->count; i++) {
			buffer_set(&writer.term, scope.ids->ids[i]);
			list_term(&writer, "id", i);
		}
		end_terms(&writer, scope.ids->count);
		buffer_add_text(out, "]}}");
	}

	int rc = writer_end(&writer);
	return rc < 0 ? rc : writer.is_exact;
}
