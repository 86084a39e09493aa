/* Loading the parts of vecfs that link large libraries. A module stays loaded for good. */
#pragma once

#include "index/base/error.h"

/* A module exports one symbol: a table of functions, under this name. */
#define MODULE_TABLE __attribute__((visibility("default"))) vecfs_module

/*
 * Finds `file` relative to the running program, installed or in its build tree, and gives its
 * table. ENODATA if it cannot be found or loaded.
 */
int module_load(const char *file, const void **table, struct error *err);
