index_dep = base_dep
