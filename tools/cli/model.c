/* vecfs model: fetches and lists the models that a mount can run by itself. */
#include "index/embed/embed.h"
#include "tools/cli/model_download.h"
#include "tools/common/commands.h"
#include "tools/common/terminal.h"

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>

static const char help[] =
	"Usage: vecfs model pull [NAME]\n"
	"       vecfs model list [NAME]\n"
	"Manage the models that turn text into vectors. The default is " EMBEDDER_DEFAULT ".\n\n"
	"  pull        fetch a model from the Hugging Face Hub, or check and mend one that is here\n"
	"  list        print each model's name, state, size and folder, separated by tabs\n"
	"  -h, --help  show this help\n\n"
	"Models are kept in $XDG_CACHE_HOME/vecfs/models, or else in ~/.cache/vecfs/models.\n"
	"$HF_ENDPOINT names a mirror of the Hub.\n";

static unsigned megabytes(const struct known_model *model)
{
	uint64_t size = 0;

	for (size_t i = 0; i < COUNT_OF(model->files); i++)
		size += model->files[i].size;
	return (unsigned)(size / 1000000);
}

static int list(const struct known_model *only)
{
	for (const struct known_model *model = known_models; model->name; model++) {
		CLEANUP(buffer_finish) struct buffer folder = {0};
		struct error err;

		if (only && model != only)
			continue;
		if (known_model_folder(model, &folder, &err) < 0)
			return say_failure(&err);
		printf("%s\t%s\t%u MB\t%s\n", model->name,
		       known_model_is_pulled(model, folder.data) ? "present" : "missing",
		       megabytes(model), folder.data);
	}
	return EXIT_SUCCESS;
}

static int pull(const struct known_model *model)
{
	CLEANUP(buffer_finish) struct buffer folder = {0};
	struct error err;

	if (known_model_folder(model, &folder, &err) < 0)
		return say_failure(&err);
	if (!known_model_is_pulled(model, folder.data))
		say("fetching %s (%u MB)", model->name, megabytes(model));
	for (size_t i = 0; i < COUNT_OF(model->files); i++)
		if (model_download(model, &model->files[i], folder.data, &err) < 0)
			return say_failure(&err);
	say("%s is ready in %s", model->name, folder.data);
	return EXIT_SUCCESS;
}

int model_main(int argc, char **argv)
{
	int status;

	if (answer_options("model", help, argc, argv, &status))
		return status;

	int count = argc - optind;
	const char *verb = count > 0 ? argv[optind] : "";
	if (count > 2 || (strcmp(verb, "pull") != 0 && strcmp(verb, "list") != 0))
		return say_usage("model", "model takes pull or list, and at most one NAME");

	const struct known_model *named = count == 2 ? known_model_find(argv[optind + 1]) : NULL;
	if (count == 2 && !named) {
		say("there is no model '%s'; 'vecfs model list' shows those that can be pulled, and the mount option embedders=FILE can name a folder that holds another",
		    argv[optind + 1]);
		return EXIT_FAILURE;
	}
	if (strcmp(verb, "list") == 0)
		return list(named);
	return pull(named ? named : known_model_find(EMBEDDER_DEFAULT));
}
