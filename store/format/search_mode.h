/* What ranks the hits of a search in words. */
#pragma once

enum search_mode {
	MODE_VECTOR,
	MODE_KEYWORD,
	MODE_HYBRID,
};

#define DEFAULT_HYBRID_WEIGHT 0.5
