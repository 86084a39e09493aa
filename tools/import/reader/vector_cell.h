/* A whole vector in one cell, as JSON, Python, NumPy, PyTorch and PostgreSQL print it. */
#pragma once

#include "tools/import/reader/reader.h"

/* `decimal` matters only where commas could be either decimal marks or separators. */
int vector_cell_parse(struct span cell, enum decimal_mark decimal, struct record *record,
		      struct error *err);
/* Whether a cell of a column with an unknown name holds several numbers in square brackets. */
bool vector_cell_suspected(struct span cell);
