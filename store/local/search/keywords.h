/* The parts of a search that have to do with words. */
#pragma once

#include "store/local/search/selection.h"

/* Sets list->words, in the language of the view's keyword index. */
int words_parse(const struct view *view, struct span text, struct hit_list *list,
		struct error *err);

/*
 * Finds the best `k` of the selected rows by list->words. The caller frees *out, whose ids last
 * only as long as the view. Returns how many they are, or ESTALE if the language changed during a
 * pause.
 */
int words_search(struct view *view, const struct selection *selection, size_t k,
		 const struct hit_list *list, struct hit **out, struct error *err);

/* Gives each hit its `sections`, in list->ids. The view is still that of words_search. */
int words_list_sections(struct view *view, struct hit_list *list, struct hit *hits, size_t count,
			struct error *err);

/* Drops the rows whose documents are blank, keeps the others in order, and returns their number. */
int rows_drop_blank(struct view *view, struct hnsw_hit *found, size_t count, struct error *err);
