import_dep = base_dep
