# Each folder includes only those before it: base, then codes and hnsw, or text, embed and keywords.
subdir('base')
subdir('codes')
subdir('hnsw')
subdir('text')
subdir('embed')
subdir('keywords')
