"""What `meson install` puts in place, from the build under test. tests/install/run goes further."""

import os
import re
import shutil
import subprocess

import pytest

from harness import REPO, VECFS, require, require_runtime, vecfs


@pytest.fixture(scope="module")
def destination(tmp_path_factory):
    folder = tmp_path_factory.mktemp("destination")
    build = ["-C", VECFS.parents[1], "--no-rebuild"]
    subprocess.run(["meson", "install", *build, "--quiet", "--destdir", folder], check=True)
    return folder


@pytest.fixture
def as_installed(destination, tmp_path):
    """Runs a script where the files are in their places. Its mounts and daemons end with it."""
    require(os.geteuid() == 0, "root, to bind the installation into place")
    private = ["unshare", "--mount-proc", "--pid", "--fork", "--kill-child"]
    # The namespace's copies of other tests' mounts would keep their daemons from exiting.
    set_up = """
        findmnt -rn -t fuse.vecfs -o TARGET | xargs -r -d '\\n' umount -lc 2>/dev/null || true
        mount --bind "$0/usr/local" /usr/local
        mount --bind "$0/sbin" /sbin
    """

    def run(script):
        result = subprocess.run(
            [*private, "sh", "-ec", set_up + script, destination],
            cwd=tmp_path,
            env={**os.environ, "PATH": "/usr/local/bin:/usr/bin"},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=200,
        )
        assert result.returncode == 0, result.stdout
        return result.stdout

    return run


def commands():
    return re.findall(r"^  ([a-z][a-z-]*)  ", vecfs("--help").stdout, re.MULTILINE)


def test_completions_are_where_the_shells_look(destination):
    share = destination / "usr/local/share"
    assert "complete -F" in (share / "bash-completion/completions/vecfs").read_text()
    assert (share / "zsh/site-functions/_vecfs").read_text().startswith("#compdef vecfs")


def test_a_runtime_comes_with_its_licence(destination):
    carried = any(destination.rglob("libonnxruntime.so.1"))
    licence = destination / "usr/local/share/doc/vecfs/licences/onnxruntime/LICENSE"
    assert licence.exists() == carried


def test_the_manual_has_every_command_and_option():
    page = (REPO / "docs/vecfs.1.md").read_text()
    sections = dict(re.findall(r"^## (\S+)\n(.*?)(?=^#)", page, re.MULTILINE | re.DOTALL))
    assert list(sections) == commands()
    for command, section in sections.items():
        help = vecfs(command, "--help").stdout
        options = set(re.findall(r"(?<![\w-])--?[a-z][a-z-]*", help)) - {"-h", "--help"}
        assert options == set(re.findall(r"`(--?[a-z][a-z-]*)", section)), command
    for option in re.findall(r"^ {6}(\S+)", vecfs("mount", "--help").stdout, re.MULTILINE):
        assert f"`{option}`" in sections["mount"]


@pytest.mark.parametrize("section", "15")
def test_a_man_page_shows_every_word_of_its_source(destination, section):
    require(shutil.which("lowdown") and shutil.which("man"), "lowdown and man")
    page = destination / f"usr/local/share/man/man{section}/vecfs.{section}"
    environment = {**os.environ, "MANWIDTH": "80", "LC_ALL": "C.UTF-8"}
    command = ["man", "--warnings", "-l", page]
    done = subprocess.run(command, env=environment, text=True, capture_output=True, check=True)
    assert not done.stderr
    shown = done.stdout
    source = (REPO / f"docs/vecfs.{section}.md").read_text()
    assert set(re.findall(r"\w+", source)) <= set(re.findall(r"\w+", shown))
    assert max(map(len, shown.splitlines())) <= 80


def test_a_line_in_fstab_mounts(as_installed, tmp_path):
    line = f"{tmp_path}/a\\040store {tmp_path}/mnt vecfs noauto,memory=64M,x-note=1 0 0\n"
    (tmp_path / "fstab").write_text(line)
    output = as_installed("""
        mkdir mnt
        mount -T fstab --fake "$PWD/mnt"; test ! -e 'a store'
        mount -T fstab -o nonsense "$PWD/mnt" || echo "status $?"
        mount -T fstab "$PWD/mnt"
        mkdir -p mnt/t/d/c; echo '[1,2]' > mnt/t/d/c/records/a
        vecfs unmount mnt
        mount -T fstab -s -o ro,nonsense "$PWD/mnt"
        cat mnt/t/d/c/export; rm mnt/t/d/c/records/a || umount mnt
    """)
    assert "'nonsense'" in output and "status 32" in output
    assert '{"id":"a","embedding":[1,2]}' in output and "Read-only file system" in output


def test_the_installed_command_finds_its_embedder(as_installed):
    require_runtime()
    output = as_installed("""
        vecfs mount store mnt; mkdir -p mnt/t/d/c
        echo 'Knead the dough.' > mnt/t/d/c/documents/bread
        echo 'Patch the tyre.' > mnt/t/d/c/documents/puncture
        vecfs query mnt/t/d/c -k 1 mending a bicycle wheel | cut -f 2
        vecfs unmount mnt
    """)
    assert output == "puncture\n"


def test_the_installed_command_extracts_text(as_installed):
    require_runtime()
    output = as_installed("""
        export XDG_CACHE_HOME=${XDG_CACHE_HOME:-$HOME/.cache} HOME=$PWD XDG_STATE_HOME=
        mkdir notes; cd notes; echo '<p>Patch the <b>tyre</b>.' > bicycle.html
        vecfs sync >/dev/null 2>&1; vecfs find mending a wheel; vecfs unmount ~/vecfs
    """)
    assert output == "bicycle.html:1:Patch the tyre.\n"


@pytest.mark.parametrize("unit", ["vecfs", r"vecfs-sync@home-me-my\x20notes"])
def test_systemd_accepts_the_unit(as_installed, unit):
    require(shutil.which("systemd-analyze"), "systemd-analyze")
    verify = f"XDG_RUNTIME_DIR=$PWD systemd-analyze --user verify --man=no '{unit}.service'"
    assert "vecfs" not in as_installed(verify)


def test_the_unit_mounts_only_a_store_that_is_not_mounted(mount):
    unit = (REPO / "tools/system/vecfs.service.in").read_text()
    condition = re.search(r"^ExecCondition=(.*)", unit, re.MULTILINE)[1].replace("$$", "$")
    env = {**os.environ, "VECFS_STORE": mount.store}
    assert subprocess.run(condition, shell=True, env=env).returncode == 1
    mount.unmount()
    assert subprocess.run(condition, shell=True, env=env).returncode == 0
