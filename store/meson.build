store_dep = base_dep
