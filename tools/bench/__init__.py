"""The vecfs benchmark. Start it with tools/bench/run."""
