/* The operations of a batch that act on entries and settings. records.h says what each means. */
#pragma once

#include "store/local/write/txn.h"

/* Each fails with EAGAIN, having changed nothing, if its precondition does not hold. */
int write_settings(struct txn *txn, struct operation *operation, struct error *err);
int write_put_entry(struct txn *txn, struct operation *operation, struct error *err);
int write_move_entry(struct txn *txn, struct operation *operation, struct error *err);
int write_delete_entry(struct txn *txn, struct operation *operation, struct error *err);
int write_entry_attrs(struct txn *txn, struct operation *operation, struct error *err);
int write_entry_metadata(struct txn *txn, struct operation *operation, struct error *err);
int write_touch_entry(struct txn *txn, struct operation *operation, struct error *err);
