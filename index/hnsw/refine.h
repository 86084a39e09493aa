/* The end of a beam search: its keys become results, and those that matter get fine estimates. */
#pragma once

#include "index/hnsw/beam.h"

/*
 * Sorts the best accepted candidates into the workspace's `found`: `width` of them, and any that
 * are within the likely error of the last.
 */
void beam_fill_found(const struct beam *beam);
