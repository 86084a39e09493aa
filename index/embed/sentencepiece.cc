/* The only file that knows SentencePiece. No exception leaves it. */
extern "C" {
#include "index/embed/sentencepiece.h"

#include "index/embed/module.h"
}

#include <algorithm>
#include <cstdio>
#include <sentencepiece_processor.h>

struct piece_model {
	sentencepiece::SentencePieceProcessor processor;
};

static piece_model *model_open(const char *data, size_t size, char *problem, size_t problem_size)
{
	try {
		auto model = std::make_unique<piece_model>();
		auto status = model->processor.LoadFromSerializedProto({data, size});

		if (status.ok())
			return model.release();
		snprintf(problem, problem_size, "%s", status.ToString().c_str());
	} catch (const std::exception &exception) {
		snprintf(problem, problem_size, "%s", exception.what());
	}
	return nullptr;
}

static void model_close(piece_model *model)
{
	delete model;
}

static int32_t model_piece_count(const piece_model *model)
{
	return model->processor.GetPieceSize();
}

static ptrdiff_t model_encode(const piece_model *model, const char *text, size_t size, int32_t *ids,
			      size_t room)
{
	try {
		std::vector<int> all;

		if (!model->processor.Encode({text, size}, &all).ok())
			return -1;
		std::copy_n(all.begin(), std::min(all.size(), room), ids);
		return static_cast<ptrdiff_t>(all.size());
	} catch (const std::exception &) {
		return -1;
	}
}

extern "C" const sentencepiece_module MODULE_TABLE = {model_open, model_close, model_piece_count,
						      model_encode};
