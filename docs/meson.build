lowdown = find_program('lowdown', required: false)
if lowdown.found()
  man_page = find_program('../tools/system/man-page')
  foreach section : ['1', '5']
    page = 'vecfs.' + section
    custom_target(input: page + '.md', output: page,
      command: [man_page, lowdown, '@INPUT@', section, meson.project_version()], capture: true,
      install: true, install_dir: get_option('mandir') / 'man' + section)
  endforeach
else
  warning('lowdown was not found, so the man pages will not be built')
endif
