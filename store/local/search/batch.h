/* Retrieving for many queries together, on all the processors. */
#pragma once

#include "store/backend.h"

int local_retrieve(struct collection *collection, const struct retrieval *retrieval,
		   struct error *err);
