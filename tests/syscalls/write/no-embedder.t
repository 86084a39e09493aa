#!/bin/sh
# Text fails at the first write if nothing can embed it.
# shellcheck source=../lib.sh
. "$(dirname "$0")/../lib.sh"
begin

expect ENODATA open documents/a O_WRONLY,O_CREAT : write 0 words
expect ENODATA open records/a O_WRONLY,O_CREAT : write 0 '{"document":"words"}'
expect 0 put documents/.scratch words
expect ENODATA rename documents/.scratch documents/a
expect ENODATA get search/words
expect .scratch list documents : list records
done_testing
