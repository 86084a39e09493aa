#include "tools/import/chroma/saved_index.h"

#include "store/format/json/limits.h"
#include "store/format/json/text.h"
#include "tools/import/reader/binary.h"

#include <fcntl.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

/* Offsets in header.bin, and then in a slot. */
enum {
	AT_VERSION = 0,
	AT_LINKS_OFFSET = 4,
	AT_COUNT = 20,
	AT_SLOT_SIZE = 28,
	AT_LABEL_OFFSET = 36,
	AT_VECTOR_OFFSET = 44,
	AT_LINK_LIMIT = 68,
	HEADER_SIZE = 100,

	AT_FLAGS = 2,
	FLAG_DELETED = 1,
	LABEL_SIZE = 8,
	MOST_LINKS = 1 << 16,
};

int saved_index_open_file(int folder, const char *name, struct input *file, struct error *err)
{
	struct stat status;

	if (fstatat(folder, name, &status, 0) == 0 && !S_ISREG(status.st_mode))
		return error_set(err, EINVAL, "%s: not a regular file", name);
	if (input_adopt(file, openat(folder, name, O_RDONLY | O_CLOEXEC), err) < 0)
		return error_prefix(err, "%s: ", name);
	return 0;
}

static int parse_header(struct saved_index *index, struct span header, struct error *err)
{
	if (header.size != HEADER_SIZE)
		return error_set(err, EINVAL, "header.bin: damaged: it does not have %d bytes",
				 HEADER_SIZE);

	uint64_t version = binary_unsigned(header.data + AT_VERSION, 4, false);
	uint64_t label_offset = binary_unsigned(header.data + AT_LABEL_OFFSET, 8, false);
	uint64_t links = binary_unsigned(header.data + AT_LINK_LIMIT, 8, false);
	if (version != 1)
		return error_set(err, EINVAL,
				 "header.bin: index format %" PRIu64 " is not understood; 1 is",
				 version);
	index->count = binary_unsigned(header.data + AT_COUNT, 8, false);
	index->size = binary_unsigned(header.data + AT_SLOT_SIZE, 8, false);
	index->vector_offset = binary_unsigned(header.data + AT_VECTOR_OFFSET, 8, false);

	uint64_t vector_size = label_offset - index->vector_offset;
	if (binary_unsigned(header.data + AT_LINKS_OFFSET, 8, false) != 0 || links > MOST_LINKS ||
	    index->vector_offset != 4 + 4 * links || vector_size == 0 || vector_size % 4 != 0 ||
	    vector_size / 4 > LIMIT_DIMENSION || index->size != label_offset + LABEL_SIZE)
		return error_set(err, EINVAL,
				 "header.bin: damaged: its sizes and offsets do not agree");
	index->dimension = vector_size / 4;
	return 0;
}

static int compare_labels(const void *left, const void *right)
{
	const struct slot_label *a = left, *b = right;

	return (a->label > b->label) - (a->label < b->label);
}

static int read_exactly(struct input *file, uint64_t offset, void *data, size_t size,
			struct error *err)
{
	ssize_t got = input_read_fully(file, offset, data, size, err);

	if (got < 0)
		return (int)got;
	return (size_t)got < size
		       ? error_set(err, EINVAL,
				   "a file of the saved index is cut short before its vector")
		       : 0;
}

static int list_labels(struct saved_index *index, struct error *err)
{
	CLEANUP(free_pointer) unsigned char *slot = malloc(index->size);
	uint64_t room = index->data.size / index->size;

	index->whole = index->count < room ? index->count : room;
	index->labels = calloc(index->whole + 1, sizeof(*index->labels));
	if (!slot || !index->labels)
		return error_nomem(err);
	for (uint64_t i = 0; i < index->whole; i++) {
		if (read_exactly(&index->data, i * index->size, slot, index->size, err) < 0)
			return error_prefix(err, "data_level0.bin: ");
		if (!(slot[AT_FLAGS] & FLAG_DELETED))
			index->labels[index->label_count++] = (struct slot_label){
				binary_unsigned(slot + index->size - LABEL_SIZE, LABEL_SIZE, false),
				i};
	}
	qsort(index->labels, index->label_count, sizeof(*index->labels), compare_labels);
	return 0;
}

int saved_index_open(struct saved_index *index, int folder, bool cosine, struct error *err)
{
	CLEANUP(input_finish) struct input header = {.fd = -1};

	index->cosine = cosine;
	if (saved_index_open_file(folder, "header.bin", &header, err) < 0 ||
	    parse_header(index, buffer_span(&header.head), err) < 0 ||
	    saved_index_open_file(folder, "data_level0.bin", &index->data, err) < 0 ||
	    (cosine && saved_index_open_file(folder, "length.bin", &index->lengths, err) < 0))
		return error_result(err);
	return list_labels(index, err);
}

void saved_index_finish(struct saved_index *index)
{
	input_finish(&index->data);
	input_finish(&index->lengths);
	free(index->labels);
	*index = SAVED_INDEX_CLOSED;
}

/*
 * For cosine, Chroma stores a unit vector and its length apart. This multiplies them, after
 * checking that the vector's norm is 1: the format has no other way to show damage.
 */
static int restore_length(struct saved_index *index, uint64_t slot, float *vector,
			  struct error *err)
{
	char bytes[sizeof(float)];
	double squares = 0;
	float length;

	if (read_exactly(&index->lengths, slot * sizeof(bytes), bytes, sizeof(bytes), err) < 0)
		return error_result(err);
	for (size_t i = 0; i < index->dimension; i++)
		squares += (double)vector[i] * vector[i];
	if (binary_floats(bytes, FLOAT32_LITTLE, sizeof(bytes), &length, 1) != 1 || length < 0 ||
	    (length == 0 ? squares != 0 : length > 1e-15F && fabs(squares - 1) > 1e-2))
		return error_set(
			err, EINVAL,
			"its vector in data_level0.bin, or its length in length.bin, is damaged");
	for (size_t i = 0; i < index->dimension; i++)
		vector[i] *= length;
	return 0;
}

int saved_index_read(struct saved_index *index, uint64_t label, struct record *record,
		     struct error *err)
{
	const struct slot_label *found =
		bsearch(&(struct slot_label){.label = label}, index->labels, index->label_count,
			sizeof(*found), compare_labels);
	size_t dimension = index->dimension;

	if (!found)
		return error_set(err, EINVAL, "its vector is not in data_level0.bin");
	if ((found > index->labels && found[-1].label == label) ||
	    (found + 1 < index->labels + index->label_count && found[1].label == label))
		return error_set(err, EINVAL,
				 "data_level0.bin is damaged: two vectors have its label");
	if (record_resize_vector(record, dimension, err) < 0 ||
	    read_exactly(&index->data, found->slot * index->size + index->vector_offset,
			 record->vectors, dimension * sizeof(float), err) < 0)
		return error_result(err);
	if (binary_floats(record->vectors, FLOAT32_LITTLE, sizeof(float), record->vectors,
			  dimension) < dimension)
		return error_set(err, EINVAL,
				 "its vector in data_level0.bin holds NaN or infinity");
	return index->cosine ? restore_length(index, found->slot, record->vectors, err) : 0;
}
