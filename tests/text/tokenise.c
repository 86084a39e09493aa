/* tokenise FOLDER: reads a JSON string a line, and prints that model's token ids for each. */
#include "index/embed/config.h"
#include "index/embed/model_folder.h"

#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
	CLEANUP(model_folder_finish) struct model_folder folder = {0};
	CLEANUP(free_pointer) char *line = NULL;
	static int32_t ids[MAX_WINDOW_TOKENS];
	struct error err = {.message = "usage: tokenise FOLDER"};

	if (argc != 2 ||
	    model_folder_read(&(struct embedder_config){.path = argv[1]}, &folder, &err) < 0) {
		fprintf(stderr, "%s\n", err.message);
		return EXIT_FAILURE;
	}
	for (size_t room = 0; getline(&line, &room, stdin) > 0;) {
		json_auto_t *string = json_loads(line, JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL);
		struct span text = {json_string_value(string), json_string_length(string)};
		size_t count = folder.tokeniser.encode(folder.tokeniser.model, text, ids,
						       folder.max_tokens);

		for (size_t i = 0; i < count; i++)
			printf("%d%c", ids[i], i + 1 < count ? ' ' : '\n');
	}
	return EXIT_SUCCESS;
}
