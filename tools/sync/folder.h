/* Telling whether a path still names the folder that was synced. */
#pragma once

#include "index/base/error.h"

#define IDENTITY_SIZE 64
/* How an identity ends on a file system that keeps no time of birth. */
#define IDENTITY_WITHOUT_BIRTH "@0.0"

/* Writes the number of the folder's inode and its time of birth. Only the number is used again. */
int folder_identify(const char *folder, char identity[IDENTITY_SIZE], struct error *err);
/* Fails if an empty folder has taken its place, as a mount point does when its disk is away. */
int folder_check_present(const char *folder, const char *identity, struct error *err);
