/*
 * Reads the vectors of Chroma's saved HNSW index, from header.bin, data_level0.bin and, for cosine,
 * length.bin. A slot is one fixed-size element of data_level0.bin: its links, vector and label.
 */
#pragma once

#include "tools/import/reader/reader.h"

struct slot_label {
	uint64_t label, slot;
};

struct saved_index {
	struct input data, lengths;
	bool cosine;
	size_t dimension;
	uint64_t count; /* that the header promises */
	uint64_t whole; /* that data_level0.bin holds */
	uint64_t size, vector_offset;
	struct slot_label *labels; /* of the slots not deleted, in order */
	size_t label_count;
};

#define SAVED_INDEX_CLOSED ((struct saved_index){.data.fd = -1, .lengths.fd = -1})

/* Opens a file in the index's folder. Anything but a regular file is refused. */
int saved_index_open_file(int folder, const char *name, struct input *file, struct error *err);

/* Checks the header and lists the labels. Finish `slots` after a failure too. */
int saved_index_open(struct saved_index *index, int folder, bool cosine, struct error *err);
void saved_index_finish(struct saved_index *index);
/* Gives the record the vector with that label, as it was given to Chroma. EINVAL if it is lost. */
int saved_index_read(struct saved_index *index, uint64_t label, struct record *record,
		     struct error *err);
