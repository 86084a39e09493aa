/* Making hits of rows. */
#pragma once

#include "store/remote/opensearch/index.h"

/* Sets a hit's content, in the arena, from a row that has fields_of_parts. */
int hit_fill(struct hit *hit, const struct row *row, unsigned parts, struct arena *arena,
	     struct error *err);
/* As the operation of struct backend. */
int cluster_fetch(struct collection *collection, struct hit *hits, size_t count, unsigned parts,
		  size_t bytes, struct arena *arena, const struct cancel *cancel,
		  struct error *err);
/* Fills an empty list with the hits of a listing that has order_by, without their content. */
int hits_list_in_order(struct cluster_collection *collection, const struct query *query,
		       struct row_search search, const struct filter *filter, struct hit_list *list,
		       struct error *err);
