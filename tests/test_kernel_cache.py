"""A kernel is loaded from disk while its sources stay the same, and compiled again otherwise."""

import errno
import importlib
import os
import sys

import numba
import pytest

from tcvrp_env import kernel_cache

FILES = {
    "__init__.py": "from toy.limits import LIMIT\nfrom toy.reader import FORMAT\n",
    "base.py": "BASE = 1\n",
    "limits.py": "from .base import BASE\nLIMIT = BASE + 1\n",
    "reader.py": "FORMAT = 'csv'\n",
    "kernels.py": (
        "from tcvrp_env.jit import kernel\nfrom toy import LIMIT\n"
        "@kernel\ndef add(x):\n    return x + LIMIT\n"
    ),
}


@pytest.fixture
def toy(tmp_path, monkeypatch):
    """A package whose kernel reads a constant that comes from three files away."""
    (tmp_path / "toy").mkdir()
    for name, text in FILES.items():
        (tmp_path / "toy" / name).write_text(text)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "cache"))
    numba.config.reload_config()
    yield tmp_path / "toy"
    monkeypatch.undo()
    numba.config.reload_config()


def run():
    """As a new process would: the kernel's answer for 10, and whether it came from the disk."""
    for name in [name for name in sys.modules if name.partition(".")[0] == "toy"]:
        del sys.modules[name]
    for cached in (kernel_cache._digest, kernel_cache._file, kernel_cache._imports):
        cached.cache_clear()
    add = importlib.import_module("toy.kernels").add
    return add(10), bool(add.stats.cache_hits)


def test_only_an_edit_to_what_a_kernel_reads_compiles_it_again(toy):
    assert [run(), run()] == [(12, False), (12, True)]
    (toy / "reader.py").write_text("FORMAT = 'json'\n")
    assert run() == (12, True)
    (toy / "base.py").write_text("BASE = 5\n")
    assert run() == (16, False)


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
@pytest.mark.parametrize("size", [0, 40])
def test_a_truncated_cache_is_made_anew(toy, suffix, size):
    run()
    [file] = toy.parent.rglob(f"*.{suffix}")
    os.truncate(file, size)
    assert [run(), run()] == [(12, False), (12, True)]


def test_a_full_disk_is_named_and_the_kernel_still_runs(toy, monkeypatch):
    def no_room(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("numba.core.caching.IndexDataCacheFile._save_data", no_room)
    for _ in range(2):
        with pytest.warns(UserWarning, match=r"cannot be kept in .*cache.*No space left"):
            assert run() == (12, False)


@pytest.mark.parametrize("module", ["tcvrp_env.step.compiled", "agents.search.kernels"])
def test_our_kernels_depend_on_no_file_reader(module):
    importlib.import_module(module)
    sources = kernel_cache.sources(module)
    assert {"geometry.py", "jit.py"} <= {path.name for path in sources}
    assert not {"files", "drawing", "envs"} & {path.parent.name for path in sources}
