"""A place for caches where the home folder is read-only, as in many containers."""

import atexit
import contextlib
import functools
import os
import shutil
import tempfile
from pathlib import Path


def redirect_unwritable() -> None:
    """PyTensor and ArviZ fail on import without their caches, so they get a temporary folder."""
    home = Path(os.path.expanduser("~"))
    flags = os.environ.get("PYTENSOR_FLAGS", "")
    with contextlib.suppress(OSError):  # with no temporary folder either, most commands still run
        if not _is_writable(Path(os.environ.get("XDG_CACHE_HOME") or home / ".cache")):
            os.environ["XDG_CACHE_HOME"] = _temporary_folder()
        if not _is_writable(home / ".config"):
            os.environ.setdefault("MPLCONFIGDIR", _temporary_folder())
        if not _is_writable(home / ".pytensor") and "compiledir" not in flags:
            os.environ["PYTENSOR_FLAGS"] = f"{flags},base_compiledir={_temporary_folder()}"


def _is_writable(folder: Path) -> bool:
    nearest = next(one for one in (folder, *folder.parents) if os.access(one, os.F_OK))
    return nearest.is_dir() and os.access(nearest, os.W_OK)


@functools.cache
def _temporary_folder() -> str:
    folder = tempfile.mkdtemp(prefix="multiagentic-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder
