"""Installs a package of conda-forge and all that it needs into a prefix, where there is no conda.

Usage: conda_create.py PREFIX SPEC
"""

import asyncio
import sys

import rattler


async def create(prefix: str, spec: str) -> None:
    system = rattler.VirtualPackage.detect()
    packages = await rattler.solve(["conda-forge"], [spec], virtual_packages=system)
    await rattler.install(packages, prefix, show_progress=False)


if __name__ == "__main__":
    asyncio.run(create(*sys.argv[1:]))
