# Each folder includes only those before it: base, then codes and hnsw, or text and embed.
subdir('base')
subdir('codes')
subdir('hnsw')
subdir('text')
subdir('embed')
