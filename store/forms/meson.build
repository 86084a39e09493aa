forms_dep = base_dep
