#include "store/chroma_function.h"

#include "index/embed/embed.h"

json_t *chroma_function_of_config(const json_t *config)
{
	json_t *given = JSON_PATH(config, "chroma", "embedding_function");
	struct span embedder = json_tree_string(JSON_PATH(config, "embedder"));

	if (given)
		return json_incref(given);
	if (span_equal(embedder, span_of(EMBEDDER_DEFAULT)) ||
	    span_equal(embedder, span_of(EMBEDDER_INT8)))
		return json_pack("{s:s, s:s, s:{}}", "type", "known", "name", "default", "config");
	return json_null();
}
