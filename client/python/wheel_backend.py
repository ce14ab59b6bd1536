"""Builds with maturin, and then moves the program into the package.

maturin installs a program as bin/mirage and nowhere else. `mirage-ai` installs a file of that name
too, so the later of the two would replace it. The SDK therefore runs mirage_sdk/bin/mirage, and
bin/mirage is only a launcher.
"""

import base64
import hashlib
import stat
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

import maturin

import source_archive

get_requires_for_build_wheel = maturin.get_requires_for_build_wheel
get_requires_for_build_sdist = maturin.get_requires_for_build_sdist

# It finds the package without importing it, which would load gRPC.
LAUNCHER = b"""#!python
import importlib.util, os, sys
package = os.path.dirname(importlib.util.find_spec("mirage_sdk").origin)
os.execv(os.path.join(package, "bin", "mirage"), ["mirage", *sys.argv[1:]])
"""


def _relocate(built: Path, to: Path) -> None:
    with ZipFile(built) as source:
        files = {name: source.read(name) for name in source.namelist() if not name.endswith("/")}
    (script,) = (name for name in files if name.endswith(".data/scripts/mirage"))
    (record,) = (name for name in files if name.endswith(".dist-info/RECORD"))
    program = "mirage_sdk/bin/mirage"
    files = {program: files[script]} | files | {script: LAUNCHER}
    del files[record]
    lines = []
    for name, data in files.items():
        digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).decode().rstrip("=")
        lines.append(f"{name},sha256={digest},{len(data)}\n")
    files[record] = "".join([*lines, f"{record},,\n"]).encode()
    with ZipFile(to, "w") as wheel:
        for name, data in files.items():
            entry = ZipInfo(name)
            mode = 0o755 if name in (program, script) else 0o644
            entry.external_attr = (stat.S_IFREG | mode) << 16
            wheel.writestr(entry, data, ZIP_DEFLATED, compresslevel=1)


def build_wheel(
    wheel_directory: str,
    config_settings: Mapping[str, Any] | None = None,
    metadata_directory: str | None = None,
) -> str:
    arguments = [*maturin.get_maturin_pep517_args(config_settings), "--compression-method=stored"]
    with tempfile.TemporaryDirectory() as scratch:
        name = maturin.build_wheel(scratch, {"maturin.build-args": arguments}, metadata_directory)
        _relocate(Path(scratch, name), Path(wheel_directory, name))
    return name


def build_sdist(sdist_directory: str, config_settings: Mapping[str, Any] | None = None) -> str:
    with tempfile.TemporaryDirectory() as scratch:
        dist_info = maturin.prepare_metadata_for_build_wheel(scratch, config_settings)
        metadata = Path(scratch, dist_info, "METADATA").read_bytes()
    name = dist_info.removesuffix(".dist-info")
    return source_archive.write(Path(sdist_directory), name, metadata)
