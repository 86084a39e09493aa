/* Listing a folder of documents/ without going through all that lies in its subfolders. */
#pragma once

#include "store/files/paths.h"

/*
 * As folder_walk, but of what lies in a subfolder it may visit only the first. It may visit a path
 * twice. At the top it fails if it finds that a damaged index hides records.
 */
int folder_walk_shallow(const struct place *folder, path_visitor visit, void *context,
			struct error *err);
