/* The vectors in a saved index: header.bin, data_level0.bin and, for cosine, length.bin. */
#pragma once

#include "tools/import/reader/reader.h"

struct slot_label {
	uint64_t label, slot;
};

struct slots {
	struct input data, lengths;
	bool cosine;
	size_t dimension;
	uint64_t count; /* that the header promises */
	uint64_t whole; /* that data_level0.bin holds */
	uint64_t size, vector_offset;
	struct slot_label *labels; /* of the slots not deleted, in order */
	size_t label_count;
};

#define SLOTS_CLOSED ((struct slots){.data.fd = -1, .lengths.fd = -1})

/* Opens a file in the index's folder. Anything but a regular file is refused. */
int slots_open_file(int folder, const char *name, struct input *file, struct error *err);

/* Checks the header and lists the labels. Finish `slots` after a failure too. */
int slots_open(struct slots *slots, int folder, bool cosine, struct error *err);
void slots_finish(struct slots *slots);
/* Gives the record the vector with that label, as it was given to Chroma. EINVAL if it is lost. */
int slots_read(struct slots *slots, uint64_t label, struct record *record, struct error *err);
