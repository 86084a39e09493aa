embed_dep = base_dep
