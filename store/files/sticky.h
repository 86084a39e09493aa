/* The sticky bit of records/, for changes that reach a record by another way than its file there.
 */
#pragma once

#include "store/files.h"

/* Whether the user, who may be NULL, may make the change to a record with these attributes. */
int sticky_check(const struct sticky_user *user, const struct attrs *record,
		 enum sticky_change change, struct error *err);
