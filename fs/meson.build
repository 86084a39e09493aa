fs_dep = base_dep
