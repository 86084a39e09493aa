"""Small file systems of a test's own, to fill up or to cut the power to. They need root."""

import errno
import fcntl
import os
import shutil
import struct
import subprocess

from .expect import require

FIBMAP = 1
BLOCK = 4096


def run(*command):
    subprocess.run(command, check=True, stdin=subprocess.DEVNULL, timeout=120)


class Disk:
    def __init__(self, folder):
        require(os.geteuid() == 0, "root, to mount a file system")
        self.path = folder / "disk"
        self.path.mkdir()

    def close(self):
        if self.path.is_mount():
            run("umount", "--lazy", self.path)


class SmallDisk(Disk):
    def __init__(self, folder, megabytes):
        super().__init__(folder)
        run("mount", "-t", "tmpfs", "-o", f"size={megabytes}m", "tmpfs", self.path)
        self._ballast = self.path / "ballast"

    def fill(self, leaving=0):
        with open(self._ballast, "ab") as file:
            while (size := shutil.disk_usage(self.path).free - leaving) > 0:
                try:
                    os.posix_fallocate(file.fileno(), file.seek(0, os.SEEK_END), size)
                except OSError as error:
                    # The daemon took some of the room meanwhile.
                    if error.errno != errno.ENOSPC:
                        raise

    def make_room(self):
        self._ballast.unlink()


class LoopDisk(Disk):
    """ext4 in an image. What is only in the page cache has not reached the image."""

    def __init__(self, folder, megabytes):
        super().__init__(folder)
        require(os.path.exists("/dev/loop-control"), "loop devices")
        self._image = folder / "image"
        eager = "lazy_itable_init=0,lazy_journal_init=0"
        run("/sbin/mkfs.ext4", "-q", "-b", str(BLOCK), "-E", eager, self._image, f"{megabytes}M")
        self._mount()

    def _mount(self):
        # With no commit on a timer, nothing writes to the image while it is copied.
        run("mount", "-o", "loop,commit=600", self._image, self.path)

    def fail_from(self, path, offset):
        """Ends the device at the block with this offset of a file, so that reads past it fail."""
        with open(path, "rb") as file:
            os.fsync(file.fileno())
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
            [block] = struct.unpack(
                "i", fcntl.ioctl(file, FIBMAP, struct.pack("i", offset // BLOCK))
            )
        device = subprocess.check_output(["findmnt", "-no", "SOURCE", self.path], text=True).strip()
        os.truncate(self._image, block * BLOCK)
        run("/sbin/losetup", "--set-capacity", device)

    def cut_power(self):
        """Goes on from the image as it is now. Whatever used the disk must be dead."""
        survivor = self._image.with_name("survivor")
        run("cp", "--sparse=always", self._image, survivor)
        run("umount", self.path)
        survivor.replace(self._image)
        self._mount()

    def close(self):
        super().close()
        self._image.unlink()
