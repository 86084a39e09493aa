/* Measuring text for a model whose tokeniser is unknown. It errs towards too many tokens. */
#pragma once

#include "index/text/passages.h"

struct token_counter token_estimate_counter(size_t window);
