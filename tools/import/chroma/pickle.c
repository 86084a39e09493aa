/*
 * A stack machine for the few opcodes that build dictionaries of strings and integers. Python's
 * Chroma wraps its dictionary in an object, which is read as just another dictionary. Memory is
 * bounded by a multiple of the file's size, since each opcode adds at most one value.
 */
#include "tools/import/chroma/pickle.h"

#include "tools/import/reader/binary.h"

#include <assert.h>
#include <stdlib.h>

#define CLASS_NAME "PersistentData"

enum pickle_kind {
	PICKLE_NONE,
	PICKLE_INTEGER,
	PICKLE_STRING,
	PICKLE_DICTIONARY,
	PICKLE_CLASS,
	PICKLE_TUPLE,
	PICKLE_MARK,
};

struct pickle_value {
	enum pickle_kind kind;
	uint32_t size; /* of a string */
	union {
		const char *text;
		int64_t integer;
		size_t dictionary;
	};
};

/*
 * `stack` and `memo` are arrays of values. `dictionaries` is an array of buffers, each of which
 * holds keys and values alternately.
 */
struct unpickler {
	struct span rest;
	struct buffer stack, memo, dictionaries;
	bool damaged, out_of_memory;
};

static struct pickle_value *values(const struct buffer *buffer)
{
	return (struct pickle_value *)buffer->data;
}

static size_t count_values(const struct buffer *buffer)
{
	return buffer->size / sizeof(struct pickle_value);
}

static struct buffer *items_of(const struct unpickler *unpickler, size_t dictionary)
{
	assert(dictionary < unpickler->dictionaries.size / sizeof(struct buffer));
	return (struct buffer *)unpickler->dictionaries.data + dictionary;
}

static void unpickler_finish(struct unpickler *unpickler)
{
	for (size_t i = 0; i < unpickler->dictionaries.size / sizeof(struct buffer); i++)
		buffer_finish(items_of(unpickler, i));
	buffer_finish(&unpickler->dictionaries);
	buffer_finish(&unpickler->stack);
	buffer_finish(&unpickler->memo);
}

static bool require(struct unpickler *unpickler, bool condition)
{
	unpickler->damaged |= !condition;
	return condition;
}

static struct span take(struct unpickler *unpickler, uint64_t size)
{
	struct span taken = {unpickler->rest.data,
			     require(unpickler, size <= unpickler->rest.size) ? size : 0};

	unpickler->rest = (struct span){taken.data + taken.size, unpickler->rest.size - taken.size};
	return taken;
}

static uint64_t take_number(struct unpickler *unpickler, uint64_t size)
{
	struct span bytes = take(unpickler, require(unpickler, size <= 8) ? size : 0);

	return binary_unsigned(bytes.data, bytes.size, false);
}

static void append(struct unpickler *unpickler, struct buffer *buffer, const void *data,
		   size_t size)
{
	buffer_add(buffer, data, size);
	unpickler->out_of_memory |= buffer->failed;
}

static void push(struct unpickler *unpickler, struct pickle_value value)
{
	append(unpickler, &unpickler->stack, &value, sizeof(value));
}

static struct pickle_value top(struct unpickler *unpickler)
{
	size_t depth = count_values(&unpickler->stack);

	return require(unpickler, depth > 0) ? values(&unpickler->stack)[depth - 1]
					     : (struct pickle_value){0};
}

static struct pickle_value pop(struct unpickler *unpickler, enum pickle_kind kind)
{
	struct pickle_value value = top(unpickler);

	if (!require(unpickler, value.kind == kind))
		return (struct pickle_value){0};
	buffer_truncate(&unpickler->stack, unpickler->stack.size - sizeof(value));
	return value;
}

static void push_string(struct unpickler *unpickler, size_t width)
{
	struct span text = take(unpickler, take_number(unpickler, width));

	push(unpickler,
	     (struct pickle_value){PICKLE_STRING, (uint32_t)text.size, .text = text.data});
}

static void push_integer(struct unpickler *unpickler, uint64_t size, bool is_signed)
{
	uint64_t bits = take_number(unpickler, size);

	if (is_signed && size > 0 && size < 8 && bits >> (8 * size - 1))
		bits |= UINT64_MAX << (8 * size);
	push(unpickler, (struct pickle_value){PICKLE_INTEGER, .integer = (int64_t)bits});
}

static void push_dictionary(struct unpickler *unpickler)
{
	size_t index = unpickler->dictionaries.size / sizeof(struct buffer);

	append(unpickler, &unpickler->dictionaries, &(struct buffer){0}, sizeof(struct buffer));
	push(unpickler, (struct pickle_value){PICKLE_DICTIONARY, .dictionary = index});
}

/* Moves the top `count` values into the dictionary that lies `gap` values below them. */
static void set_items(struct unpickler *unpickler, size_t count, size_t gap)
{
	size_t depth = count_values(&unpickler->stack);

	if (!require(unpickler, count % 2 == 0 && count + gap < depth))
		return;

	const struct pickle_value *target = &values(&unpickler->stack)[depth - count - gap - 1];
	if (!require(unpickler, target->kind == PICKLE_DICTIONARY))
		return;
	append(unpickler, items_of(unpickler, target->dictionary), target + gap + 1,
	       count * sizeof(*target));
	buffer_truncate(&unpickler->stack, (depth - count - gap) * sizeof(*target));
}

static size_t count_above_mark(const struct unpickler *unpickler)
{
	size_t depth = count_values(&unpickler->stack), count = 0;

	while (count < depth && values(&unpickler->stack)[depth - count - 1].kind != PICKLE_MARK)
		count++;
	return count;
}

/* Python numbers the memo in order. */
static void memoize(struct unpickler *unpickler, uint64_t index)
{
	struct pickle_value value = top(unpickler);

	if (require(unpickler, index == count_values(&unpickler->memo)))
		append(unpickler, &unpickler->memo, &value, sizeof(value));
}

static void push_from_memo(struct unpickler *unpickler, uint64_t index)
{
	if (require(unpickler, index < count_values(&unpickler->memo)))
		push(unpickler, values(&unpickler->memo)[index]);
}

static bool is_string(struct pickle_value value, const char *text)
{
	return value.kind == PICKLE_STRING &&
	       span_equal((struct span){value.text, value.size}, span_of(text));
}

/* False for an opcode that Chroma does not write. */
static bool build_object(struct unpickler *unpickler, unsigned opcode)
{
	switch (opcode) {
	case 0x93: { /* STACK_GLOBAL */
		bool expected = is_string(pop(unpickler, PICKLE_STRING), CLASS_NAME);

		pop(unpickler, PICKLE_STRING);
		push(unpickler, (struct pickle_value){.kind = PICKLE_CLASS});
		return expected;
	}
	case ')':
		push(unpickler, (struct pickle_value){.kind = PICKLE_TUPLE});
		return true;
	case 0x81: /* NEWOBJ */
		pop(unpickler, PICKLE_TUPLE);
		pop(unpickler, PICKLE_CLASS);
		push_dictionary(unpickler);
		return true;
	case 'b': { /* BUILD: the object's state stands in for it */
		struct pickle_value state = pop(unpickler, PICKLE_DICTIONARY);

		pop(unpickler, PICKLE_DICTIONARY);
		push(unpickler, state);
		return true;
	}
	default:
		return false;
	}
}

static bool step(struct unpickler *unpickler, unsigned opcode)
{
	switch (opcode) {
	case 0x80: /* PROTO */
	case 0x95: /* FRAME */
		take(unpickler, opcode == 0x80 ? 1 : 8);
		break;
	case 'N':
	case '(':
		push(unpickler,
		     (struct pickle_value){.kind = opcode == 'N' ? PICKLE_NONE : PICKLE_MARK});
		break;
	case 'K':
	case 'M':
		push_integer(unpickler, opcode == 'K' ? 1 : 2, false);
		break;
	case 'J':
	case 0x8a: /* LONG1 */
		push_integer(unpickler, opcode == 'J' ? 4 : take_number(unpickler, 1), true);
		break;
	case 'X':
	case 0x8c: /* SHORT_BINUNICODE */
		push_string(unpickler, opcode == 'X' ? 4 : 1);
		break;
	case '}':
		push_dictionary(unpickler);
		break;
	case 's':
		set_items(unpickler, 2, 0);
		break;
	case 'u':
		set_items(unpickler, count_above_mark(unpickler), 1);
		break;
	case 0x94: /* MEMOIZE */
		memoize(unpickler, count_values(&unpickler->memo));
		break;
	case 'q':
	case 'r':
		memoize(unpickler, take_number(unpickler, opcode == 'q' ? 1 : 4));
		break;
	case 'h':
	case 'j':
		push_from_memo(unpickler, take_number(unpickler, opcode == 'h' ? 1 : 4));
		break;
	default:
		return build_object(unpickler, opcode);
	}
	return true;
}

static int run(struct unpickler *unpickler, struct error *err)
{
	const char *start = unpickler->rest.data;

	for (;;) {
		size_t offset = (size_t)(unpickler->rest.data - start);
		unsigned opcode = (unsigned)take_number(unpickler, 1);

		if (opcode == '.')
			return 0;
		if (!unpickler->damaged && !step(unpickler, opcode))
			return error_set(
				err, EINVAL,
				"byte %zu (opcode 0x%02x) asks for something that Chroma's pickles do not hold, and was not run",
				offset, opcode);
		if (unpickler->out_of_memory)
			return error_nomem(err);
		if (unpickler->damaged)
			return error_set(err, EINVAL, "damaged or cut short at byte %zu", offset);
	}
}

static struct pickle_value member(const struct unpickler *unpickler, struct pickle_value dictionary,
				  const char *key)
{
	if (dictionary.kind != PICKLE_DICTIONARY)
		return (struct pickle_value){0};

	const struct buffer *items = items_of(unpickler, dictionary.dictionary);
	for (size_t i = 0; i < count_values(items); i += 2)
		if (is_string(values(items)[i], key))
			return values(items)[i + 1];
	return (struct pickle_value){0};
}

int pickle_read(struct span pickle, struct pickle_content *content, struct error *err)
{
	CLEANUP(unpickler_finish) struct unpickler unpickler = {.rest = pickle};

	if (run(&unpickler, err) < 0)
		return error_result(err);

	struct pickle_value map = member(&unpickler, top(&unpickler), "id_to_label");
	struct pickle_value seq = member(&unpickler, top(&unpickler), "max_seq_id");
	if (map.kind != PICKLE_DICTIONARY)
		return error_set(err, EINVAL, "it has no id_to_label");

	const struct buffer *items = items_of(&unpickler, map.dictionary);
	size_t count = count_values(items) / 2;
	struct pickle_label *labels = calloc(count + 1, sizeof(*labels));
	if (!labels)
		return error_nomem(err);
	for (size_t i = 0; i < count; i++) {
		struct pickle_value id = values(items)[2 * i], label = values(items)[2 * i + 1];

		if (id.kind != PICKLE_STRING || label.kind != PICKLE_INTEGER) {
			free(labels);
			return error_set(err, EINVAL,
					 "its id_to_label does not map strings to integers");
		}
		labels[i] = (struct pickle_label){{id.text, id.size}, (uint64_t)label.integer};
	}
	*content = (struct pickle_content){labels, count,
					   seq.kind == PICKLE_INTEGER ? seq.integer : 0};
	return 0;
}
