/* The embedding function that clients of Chroma's API are shown for a collection. */
#pragma once

#include "store/format/json/tree.h"

/* From its config.json. A new value, which is JSON's null for none; NULL if memory is short. */
json_t *chroma_function_of_config(const json_t *config);
