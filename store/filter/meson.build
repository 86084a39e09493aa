filter_dep = base_dep
