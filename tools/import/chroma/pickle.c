/*
 * A stack machine for the few opcodes that build dictionaries of strings and integers. Python's
 * Chroma wraps its dictionary in an object, which is read as just another dictionary. Memory is
 * bounded by a multiple of the file's size, since each opcode adds at most one value.
 */
#include "tools/import/chroma/pickle.h"

#include "tools/import/reader/binary.h"

#include <stdlib.h>

#define CLASS_NAME "PersistentData"

enum kind {
	KIND_NONE,
	KIND_INTEGER,
	KIND_STRING,
	KIND_DICTIONARY,
	KIND_CLASS,
	KIND_TUPLE,
	KIND_MARK,
};

struct value {
	enum kind kind;
	uint32_t size; /* of a string */
	union {
		const char *text;
		int64_t integer;
		size_t dictionary;
	};
};

/*
 * Each buffer is an array of values, but for `dictionaries`: buffers of keys and values by turns.
 */
struct machine {
	struct span rest;
	struct buffer stack, memo, dictionaries;
	bool damaged, exhausted;
};

static struct value *values(const struct buffer *buffer)
{
	return (struct value *)buffer->data;
}

static size_t count_values(const struct buffer *buffer)
{
	return buffer->size / sizeof(struct value);
}

static struct buffer *items_of(const struct machine *machine, size_t dictionary)
{
	return (struct buffer *)machine->dictionaries.data + dictionary;
}

static void machine_finish(struct machine *machine)
{
	for (size_t i = 0; i < machine->dictionaries.size / sizeof(struct buffer); i++)
		buffer_finish(items_of(machine, i));
	buffer_finish(&machine->dictionaries);
	buffer_finish(&machine->stack);
	buffer_finish(&machine->memo);
}

static bool require(struct machine *machine, bool condition)
{
	machine->damaged |= !condition;
	return condition;
}

static struct span take(struct machine *machine, uint64_t size)
{
	struct span taken = {machine->rest.data,
			     require(machine, size <= machine->rest.size) ? size : 0};

	machine->rest = (struct span){taken.data + taken.size, machine->rest.size - taken.size};
	return taken;
}

static uint64_t take_number(struct machine *machine, uint64_t size)
{
	struct span bytes = take(machine, require(machine, size <= 8) ? size : 0);

	return binary_unsigned(bytes.data, bytes.size, false);
}

static void append(struct machine *machine, struct buffer *buffer, const void *data, size_t size)
{
	buffer_add(buffer, data, size);
	machine->exhausted |= buffer->failed;
}

static void push(struct machine *machine, struct value value)
{
	append(machine, &machine->stack, &value, sizeof(value));
}

static struct value top(struct machine *machine)
{
	size_t depth = count_values(&machine->stack);

	return require(machine, depth > 0) ? values(&machine->stack)[depth - 1] : (struct value){0};
}

static struct value pop(struct machine *machine, enum kind kind)
{
	struct value value = top(machine);

	if (!require(machine, value.kind == kind))
		return (struct value){0};
	buffer_truncate(&machine->stack, machine->stack.size - sizeof(value));
	return value;
}

static void push_string(struct machine *machine, size_t width)
{
	struct span text = take(machine, take_number(machine, width));

	push(machine, (struct value){KIND_STRING, (uint32_t)text.size, .text = text.data});
}

static void push_integer(struct machine *machine, uint64_t size, bool is_signed)
{
	uint64_t bits = take_number(machine, size);

	if (is_signed && size > 0 && size < 8 && bits >> (8 * size - 1))
		bits |= UINT64_MAX << (8 * size);
	push(machine, (struct value){KIND_INTEGER, .integer = (int64_t)bits});
}

static void push_dictionary(struct machine *machine)
{
	size_t index = machine->dictionaries.size / sizeof(struct buffer);

	append(machine, &machine->dictionaries, &(struct buffer){0}, sizeof(struct buffer));
	push(machine, (struct value){KIND_DICTIONARY, .dictionary = index});
}

/* Moves the top `count` values into the dictionary that lies `gap` values below them. */
static void set_items(struct machine *machine, size_t count, size_t gap)
{
	size_t depth = count_values(&machine->stack);

	if (!require(machine, count % 2 == 0 && count + gap < depth))
		return;

	const struct value *target = &values(&machine->stack)[depth - count - gap - 1];
	if (!require(machine, target->kind == KIND_DICTIONARY))
		return;
	append(machine, items_of(machine, target->dictionary), target + gap + 1,
	       count * sizeof(*target));
	buffer_truncate(&machine->stack, (depth - count - gap) * sizeof(*target));
}

static size_t count_above_mark(const struct machine *machine)
{
	size_t depth = count_values(&machine->stack), count = 0;

	while (count < depth && values(&machine->stack)[depth - count - 1].kind != KIND_MARK)
		count++;
	return count;
}

/* Python numbers the memo in order. */
static void memoize(struct machine *machine, uint64_t index)
{
	struct value value = top(machine);

	if (require(machine, index == count_values(&machine->memo)))
		append(machine, &machine->memo, &value, sizeof(value));
}

static void recall(struct machine *machine, uint64_t index)
{
	if (require(machine, index < count_values(&machine->memo)))
		push(machine, values(&machine->memo)[index]);
}

static bool is_string(struct value value, const char *text)
{
	return value.kind == KIND_STRING &&
	       span_equal((struct span){value.text, value.size}, span_of(text));
}

/* False for an opcode that Chroma does not write. */
static bool build_object(struct machine *machine, unsigned opcode)
{
	switch (opcode) {
	case 0x93: { /* STACK_GLOBAL */
		bool expected = is_string(pop(machine, KIND_STRING), CLASS_NAME);

		pop(machine, KIND_STRING);
		push(machine, (struct value){.kind = KIND_CLASS});
		return expected;
	}
	case ')':
		push(machine, (struct value){.kind = KIND_TUPLE});
		return true;
	case 0x81: /* NEWOBJ */
		pop(machine, KIND_TUPLE);
		pop(machine, KIND_CLASS);
		push_dictionary(machine);
		return true;
	case 'b': { /* BUILD: the object's state stands in for it */
		struct value state = pop(machine, KIND_DICTIONARY);

		pop(machine, KIND_DICTIONARY);
		push(machine, state);
		return true;
	}
	default:
		return false;
	}
}

static bool step(struct machine *machine, unsigned opcode)
{
	switch (opcode) {
	case 0x80: /* PROTO */
	case 0x95: /* FRAME */
		take(machine, opcode == 0x80 ? 1 : 8);
		break;
	case 'N':
	case '(':
		push(machine, (struct value){.kind = opcode == 'N' ? KIND_NONE : KIND_MARK});
		break;
	case 'K':
	case 'M':
		push_integer(machine, opcode == 'K' ? 1 : 2, false);
		break;
	case 'J':
	case 0x8a: /* LONG1 */
		push_integer(machine, opcode == 'J' ? 4 : take_number(machine, 1), true);
		break;
	case 'X':
	case 0x8c: /* SHORT_BINUNICODE */
		push_string(machine, opcode == 'X' ? 4 : 1);
		break;
	case '}':
		push_dictionary(machine);
		break;
	case 's':
		set_items(machine, 2, 0);
		break;
	case 'u':
		set_items(machine, count_above_mark(machine), 1);
		break;
	case 0x94: /* MEMOIZE */
		memoize(machine, count_values(&machine->memo));
		break;
	case 'q':
	case 'r':
		memoize(machine, take_number(machine, opcode == 'q' ? 1 : 4));
		break;
	case 'h':
	case 'j':
		recall(machine, take_number(machine, opcode == 'h' ? 1 : 4));
		break;
	default:
		return build_object(machine, opcode);
	}
	return true;
}

static int run(struct machine *machine, struct error *err)
{
	const char *start = machine->rest.data;

	for (;;) {
		size_t offset = (size_t)(machine->rest.data - start);
		unsigned opcode = (unsigned)take_number(machine, 1);

		if (opcode == '.')
			return 0;
		if (!machine->damaged && !step(machine, opcode))
			return error_set(
				err, EINVAL,
				"byte %zu (opcode 0x%02x) asks for something that Chroma's pickles do not hold, and was not run",
				offset, opcode);
		if (machine->exhausted)
			return error_nomem(err);
		if (machine->damaged)
			return error_set(err, EINVAL, "damaged or cut short at byte %zu", offset);
	}
}

static struct value member(const struct machine *machine, struct value dictionary, const char *key)
{
	if (dictionary.kind != KIND_DICTIONARY)
		return (struct value){0};

	const struct buffer *items = items_of(machine, dictionary.dictionary);
	for (size_t i = 0; i < count_values(items); i += 2)
		if (is_string(values(items)[i], key))
			return values(items)[i + 1];
	return (struct value){0};
}

int pickle_read(struct span pickle, struct pickle_content *content, struct error *err)
{
	CLEANUP(machine_finish) struct machine machine = {.rest = pickle};

	if (run(&machine, err) < 0)
		return error_result(err);

	struct value map = member(&machine, top(&machine), "id_to_label");
	struct value seq = member(&machine, top(&machine), "max_seq_id");
	if (map.kind != KIND_DICTIONARY)
		return error_set(err, EINVAL, "it has no id_to_label");

	const struct buffer *items = items_of(&machine, map.dictionary);
	size_t count = count_values(items) / 2;
	struct pickle_label *labels = calloc(count + 1, sizeof(*labels));
	if (!labels)
		return error_nomem(err);
	for (size_t i = 0; i < count; i++) {
		struct value id = values(items)[2 * i], label = values(items)[2 * i + 1];

		if (id.kind != KIND_STRING || label.kind != KIND_INTEGER) {
			free(labels);
			return error_set(err, EINVAL,
					 "its id_to_label does not map strings to integers");
		}
		labels[i] = (struct pickle_label){{id.text, id.size}, (uint64_t)label.integer};
	}
	*content =
		(struct pickle_content){labels, count, seq.kind == KIND_INTEGER ? seq.integer : 0};
	return 0;
}
