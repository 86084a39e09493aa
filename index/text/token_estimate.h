/* Measuring text for a model whose tokeniser is unknown. It errs towards too many tokens. */
#pragma once

#include "index/text/passages.h"

struct ruler estimate_ruler(size_t window);
