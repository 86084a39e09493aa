/* A line that is the config.json of both a Pooling and a Dense module, then the Dense's weights. */
#include "index/embed/model_head.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const float values[] = {1, 2, 3, 4, 5, 6};
	const struct token_states states = {.values = values, .count = 3, .width = 2, .prompt = 5};
	const char *text = (const char *)data;
	const char *line_break = memchr(text, '\n', size);
	size_t line = line_break ? (size_t)(line_break - text) + 1 : size;
	json_auto_t *config = json_loadb(text, line, 0, NULL);
	CLEANUP(model_head_finish)
	struct model_head head = {.layers = {{.is_dense = true}}, .layer_count = 1};
	struct span weights = {text + line, size - line};
	struct error err;
	size_t dimension = 0;

	if (model_head_set_pooling(&head, config, &err) < 0 ||
	    dense_parse(config, weights, &head.layers[0].dense, &err) < 0 ||
	    model_head_dimension(&head, states.width, &dimension, &err) < 0)
		return 0;
	CLEANUP(free_pointer) float *vector = calloc(dimension, sizeof(float));
	model_head_apply(&head, &states, vector, &err);
	return 0;
}
