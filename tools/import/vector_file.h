/*
 * The file of --vectors: a matrix with a vector for each row of another file. It is first copied to
 * a temporary file as float32, so that any format and any order of values can be read by row.
 */
#pragma once

#include "tools/import/reader/reader.h"

struct vector_file {
	struct row_handler handler; /* first, so that its callbacks can find the rest */
	const char *path;
	int fd; /* of the copy */
	uint64_t count;
	size_t dimension;
};

/* The caller finishes the file, after a failure too. One that is all zero needs no finishing. */
int vector_file_open(struct vector_file *file, const char *path, struct cancel cancel,
		     struct error *err);
void vector_file_finish(struct vector_file *file);

/* ERANGE unless there is one vector for each row. */
int vector_file_match(const struct vector_file *file, uint64_t rows, struct error *err);
/* Gives a record the vector of a row, counted from 1. EINVAL if that one is bad. */
int vector_file_take(const struct vector_file *file, uint64_t row, struct record *record,
		     struct error *err);
