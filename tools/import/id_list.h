/* The file of --ids: one id a line, as it is written. Blank lines do not count. */
#pragma once

#include "tools/import/reader/scanner.h"

struct id_list {
	const char *path;
	struct input input;
	struct scanner scanner;
	uint64_t count, taken;
	bool may_have_heading; /* the first line could be a heading, such as "id" */
};

/* The caller finishes the list, after a failure too. */
int id_list_open(struct id_list *list, const char *path, const char *encoding, struct error *err);
void id_list_finish(struct id_list *list);

/* ERANGE unless there is one id for each row. Before any is taken, this may drop a heading. */
int id_list_match(struct id_list *list, uint64_t rows, struct error *err);
/* The id of a row. Rows count from 1, and are asked for in order. */
int id_list_take(struct id_list *list, uint64_t row, struct buffer *id, struct error *err);
