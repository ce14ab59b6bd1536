"""Makes the source distribution: this package, with the Rust workspace below it in `rust/`.

maturin's own would drop the crates that the program does not need. `Cargo.lock` would then not fit,
and the build could not be `--locked`. So every crate comes along, though not the data of its tests.
"""

import io
import json
import subprocess
import tarfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent

PACKAGE_FILES = ["LICENSE", "source_archive.py", "src", "wheel_backend.py"]
WORKSPACE_FILES = ["Cargo.lock", "Cargo.toml", "LICENSE"]
MANIFEST = "client/cli/Cargo.toml"
# The date of every entry, so that the same sources give the same files. A zip has none before 1980.
MODIFIED = 946_684_800


def write(directory: Path, name: str, metadata: bytes) -> str:
    """Writes `name`.tar.gz, with `metadata` as its PKG-INFO, and gives the file's name."""
    files = {"PKG-INFO": metadata, "pyproject.toml": _pyproject()}
    for path in _tracked(HERE, PACKAGE_FILES):
        files[path] = (HERE / path).read_bytes()
    for path in _rust_files():
        files[f"rust/{path}"] = (ROOT / path).read_bytes()

    with tarfile.open(directory / f"{name}.tar.gz", "w:gz") as archive:
        for path, content in sorted(files.items()):
            entry = tarfile.TarInfo(f"{name}/{path}")
            entry.size = len(content)
            entry.mtime = MODIFIED
            archive.addfile(entry, io.BytesIO(content))
    return f"{name}.tar.gz"


def _pyproject() -> bytes:
    text = (HERE / "pyproject.toml").read_text()
    return text.replace('"../cli/Cargo.toml"', f'"rust/{MANIFEST}"').encode()


def _tracked(directory: Path, paths: list[str]) -> list[str]:
    """The files that git has, so that nothing else in a checkout is given away."""
    listed = subprocess.check_output(["git", "ls-files", "-z", "--", *paths], cwd=directory)
    return listed.decode().split("\0")[:-1]


def _rust_files() -> list[str]:
    command = ["cargo", "metadata", "--no-deps", "--format-version=1"]
    crates = json.loads(subprocess.check_output(command, cwd=ROOT))["packages"]
    paths = list(WORKSPACE_FILES)
    for crate in crates:
        manifest = Path(crate["manifest_path"]).relative_to(ROOT)
        if manifest.parts[0] != "tests":
            paths.append(str(manifest.parent))
            continue
        # Cargo reads a crate of tests only to check the lock, for which its roots must exist.
        paths.append(str(manifest))
        paths += (str(Path(target["src_path"]).relative_to(ROOT)) for target in crate["targets"])
    return _tracked(ROOT, paths)
