/* The vectors are allocated only when an embedder's first result shows their dimension. */
#include "index/embed/embeddings.h"

#include <math.h>
#include <stdlib.h>

int embeddings_prepare(struct embeddings *vectors, size_t dimension, struct error *err)
{
	if (vectors->values && dimension != vectors->dimension)
		return error_set(err, EIO, "it gave vectors of both %zu and %zu dimensions",
				 vectors->dimension, dimension);
	if (!vectors->values)
		vectors->values = calloc(vectors->count, dimension * sizeof(float));
	vectors->dimension = dimension;
	return vectors->values ? 0 : error_nomem(err);
}

int embeddings_check_finite(const struct embeddings *vectors, size_t count, struct error *err)
{
	for (size_t i = 0; i < count * vectors->dimension; i++)
		if (!isfinite(vectors->values[i]))
			return error_set(err, EIO, "it gave a value that is not a finite float32");
	return 0;
}
