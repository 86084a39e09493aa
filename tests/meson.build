cmocka = dependency('cmocka')
unit_env = {'CMOCKA_MESSAGE_OUTPUT': 'TAP'}

subdir('unit/index')
subdir('unit/embed')
subdir('unit/forms')
subdir('unit/store')
subdir('unit/import')
subdir('fs')
subdir('fuzz')
subdir('stress')
