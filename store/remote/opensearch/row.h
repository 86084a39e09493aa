/*
 * A record as a document of its collection's index. Its parts are bytes, in four binary fields
 * that the server does not interpret. The other fields are made from those, for searching.
 */
#pragma once

#include "store/remote/opensearch/catalogue.h"

enum row_field {
	FIELD_HEAD = 1,	   /* the id, attributes and sizes */
	FIELD_LABELS = 2,  /* the metadata and the URI */
	FIELD_TEXT = 4,	   /* the document */
	FIELD_VECTORS = 8, /* with them comes the field "passages": their ranges and digests */
	FIELD_ALL = 15,
};

/* It borrows all that it points to. */
struct row {
	struct record_info info;
	struct history history;
	struct record record; /* not to be finished; it lacks the fields that were not read */
	const struct digest *digests; /* or NULL */
	unsigned fields;
};

/* The fields that have these parts of a record or of a hit. */
unsigned fields_of_parts(unsigned parts);
/* Appends their names, as a JSON array. */
void fields_render(unsigned fields, struct buffer *out);

/* From a document's source or a hit's doc values. What it points to is in the arena. */
int row_parse(struct span json, unsigned fields, struct arena *arena, struct row *out,
	      struct error *err);
/* Appends the document for a row that has all its fields, in a collection with this catalogue. */
int row_render(const struct row *row, const struct catalogue *catalogue, struct buffer *out,
	       struct error *err);
/* Copies some parts into an empty stored record. */
int row_copy(const struct row *row, unsigned parts, struct stored_record *out, struct error *err);

static inline struct span row_id(const struct row *row)
{
	return buffer_span(&row->record.id);
}

/* For a struct record that is only read. */
static inline struct buffer buffer_borrow(struct span span)
{
	return (struct buffer){.data = (char *)span.data, .size = span.size};
}
