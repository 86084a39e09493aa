#!/bin/sh
# Polling stats.json waits for the log to grow.
# shellcheck source=../lib.sh
. "$(dirname "$0")/../lib.sh"
begin
mkdir ../other

expect 'quiet quiet ready' open stats.json O_RDONLY : poll 0 0 : put ../other/records/a '[1]' \
	: poll 0 0 : put records/a '[1]' : poll 0 0
expect ready open stats.json O_RDONLY : sh '{ sleep 0.2; rm records/a; } &' : poll 0 60000
expect ready open ../other/stats.json O_RDONLY : sh '{ sleep 0.2; rm -r ../other; } &' : poll 0 60000
expect quiet open README O_RDONLY : poll 0 0
done_testing
