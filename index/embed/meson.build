# libcurl and ONNX Runtime are large, so each sits behind a module that is loaded at first use.
module_dir = get_option('libdir') / 'vecfs'
embed_modules = [
  shared_module('vecfs-http', 'http.c', name_prefix: '', gnu_symbol_visibility: 'hidden',
    dependencies: [base_dep, dependency('libcurl')], install: true, install_dir: module_dir),
]

onnx_prefix = get_option('onnxruntime')
if onnx_prefix == ''
  onnxruntime = dependency('libonnxruntime', required: false, include_type: 'system')
else
  onnxruntime = declare_dependency(
    dependencies: cc.find_library('onnxruntime', dirs: onnx_prefix / 'lib'),
    compile_args: [
      '-isystem' + onnx_prefix / 'include',
      '-isystem' + onnx_prefix / 'include/onnxruntime',
      '-isystem' + onnx_prefix / 'include/onnxruntime/core/session',
    ])
  # The prefix may be private to whoever builds, so an installation carries its own copy.
  foreach name : ['libonnxruntime.so.1', 'libstdc++.so.6', 'libgcc_s.so.1']
    file = run_command('realpath', '-e', onnx_prefix / 'lib' / name, check: false)
    if file.returncode() == 0
      install_data(file.stdout().strip(), rename: name, install_dir: module_dir,
        install_mode: 'rw-r--r--')
    endif
  endforeach
endif
if onnxruntime.found()
  embed_modules += shared_module('vecfs-onnx', 'onnx.c', name_prefix: '',
    gnu_symbol_visibility: 'hidden', dependencies: [base_dep, onnxruntime],
    install: true, install_dir: module_dir, install_rpath: '$ORIGIN')
endif

# SentencePiece has only a C++ interface, so it sits behind a module too.
sentencepiece = dependency('sentencepiece', required: false, include_type: 'system')
if sentencepiece.found() and add_languages('cpp', native: false, required: false)
  embed_modules += shared_module('vecfs-sentencepiece', 'sentencepiece.cc', name_prefix: '',
    gnu_symbol_visibility: 'hidden', include_directories: top, dependencies: sentencepiece,
    override_options: ['cpp_std=gnu++17'], install: true, install_dir: module_dir)
endif

embed_needs = [text_dep, dependency('dl'), dependency('nettle')]
embed_lib = static_library('embed',
  'api_key.c', 'config.c', 'dense.c', 'embed.c', 'embeddings.c', 'endpoint.c', 'known_models.c',
  'local.c', 'model_files.c', 'model_folder.c', 'model_head.c', 'model_runner.c', 'module.c',
  'paid_vectors.c', 'reply.c', 'retry.c', 'tokeniser.c', 'tokeniser_json.c', 'unigram.c',
  c_args: '-DMODULE_DIR="@0@"'.format(module_dir),
  dependencies: embed_needs)

# A sanitizer's library would load the system's C++ runtime first, which is too old for the prefix's.
cxx_runtime = onnx_prefix / 'lib/libstdc++.so.6'
embed_link_args = []
if get_option('b_sanitize') != 'none' and onnx_prefix != '' and import('fs').exists(cxx_runtime)
  embed_link_args = ['-Wl,--push-state,--no-as-needed,@0@,--pop-state'.format(cxx_runtime),
    '-Wl,-rpath,' + onnx_prefix / 'lib']
endif
embed_dep = declare_dependency(link_with: embed_lib, link_args: embed_link_args,
  dependencies: embed_needs)
