prefix = get_option('prefix')
paths = {'BINDIR': prefix / get_option('bindir')}

# mount(8) looks for helpers only in /sbin, which is /usr/sbin too. A private prefix stays private.
helper_dir = prefix == '/usr/local' ? '/sbin' : get_option('sbindir')
configure_file(input: 'mount.vecfs.in', output: 'mount.vecfs', configuration: paths,
  install_dir: helper_dir, install_mode: 'rwxr-xr-x')

# systemd reads lib/ under /usr and /usr/local, but share/ under ~/.local.
unit_dir = prefix in ['/usr', '/usr/local'] ? 'lib' : get_option('datadir')
foreach unit : ['vecfs.service', 'vecfs-sync@.service']
  configure_file(input: unit + '.in', output: unit, configuration: paths,
    install_dir: unit_dir / 'systemd/user')
endforeach

install_data('completion.bash', rename: 'vecfs',
  install_dir: get_option('datadir') / 'bash-completion/completions')
install_data('completion.zsh', rename: '_vecfs',
  install_dir: get_option('datadir') / (prefix == '/usr' ? 'zsh/vendor-completions' : 'zsh/site-functions'))

# A runtime that is copied in brings its licences. Conda leaves those beside the unpacked package.
if onnx_prefix != ''
  unpacked = run_command('find', onnx_prefix / 'conda-meta', '-name', 'onnxruntime-cpp-*.json',
    '-exec', 'sed', '-n', 's/.*"extracted_package_dir": "\(.*\)".*/\\1/p', '{}', '+', check: false)
  licences = {
    'onnxruntime': unpacked.stdout().strip() / 'info/licenses',
    'gcc': onnx_prefix / 'share/licenses/libstdc++',
  }
  foreach name, folder : licences
    if import('fs').is_dir(folder)
      install_subdir(folder, strip_directory: true,
        install_dir: get_option('datadir') / 'doc/vecfs/licences' / name)
    else
      warning('the licence of @0@ was not found, so it will not be installed'.format(name))
    endif
  endforeach
endif
