import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numba
import pytest

from tickwise_learner.mixture import log_density, tail
from tickwise_streamer.jit import exact_kernel, kernel

KERNEL = "from tickwise_streamer.jit import kernel\n@kernel\ndef {}():\n    return {}\n"
BY_NAME = "from tickwise_toy.callee import inner\n" + KERNEL.format("outer", "inner()")
BY_MODULE = "from tickwise_toy import callee\n" + KERNEL.format("outer", "callee.inner()")


class Install:
    def __init__(self, folder, caller, cache):
        self.package, self.cache = folder / "tickwise_toy", cache
        self.package.mkdir()
        (self.package / "__init__.py").touch()
        (self.package / "caller.py").write_text(caller)

    def upgrade(self, value):
        (self.package / "callee.py").write_text(KERNEL.format("inner", value))

    def run(self):
        program = "from tickwise_toy.caller import outer; print(outer())"
        return subprocess.run(
            [sys.executable, "-B", "-c", program],
            cwd=self.package.parent,
            env=os.environ | {"NUMBA_CACHE_DIR": str(self.cache)},
            capture_output=True,
            text=True,
        )


@pytest.mark.parametrize(
    ("caller", "writable"),
    [(BY_NAME, True), (BY_MODULE, True), (BY_NAME, False)],
    ids=["by name", "by module", "no writable cache"],
)
def test_an_upgrade_never_runs_a_stale_callee(tmp_path, caller, writable):
    install = Install(tmp_path, caller, tmp_path / "cache" if writable else os.devnull)
    for value in (1, 22):
        install.upgrade(value)
        assert int(install.run().stdout) == value
    assert {each.suffix for each in install.package.iterdir()} == {".py"}


def test_only_the_first_start_compiles_and_it_says_so_once(tmp_path):
    install = Install(tmp_path, BY_NAME, tmp_path / "cache")
    install.upgrade(1)
    assert [install.run().stderr.count("Compiling") for _ in range(2)] == [1, 0]


def test_threads_that_compile_at_once_keep_to_the_cache(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    before = numba.config.CACHE_DIR
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(kernel, [tail.py_func] * 200))
    assert before == numba.config.CACHE_DIR
    assert not list(tmp_path.iterdir())


def test_a_kernel_shares_no_code_with_what_was_compiled_before_it(tmp_path, monkeypatch):
    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path))

    @kernel
    def both(table):
        return log_density(table, table[0, 0]) + tail(table, table[0, 0], 1.0)

    both.compile("(float64[:, ::1],)")
    [code] = both.inspect_llvm().values()
    assert "define internal" in code
    assert "define linkonce_odr" not in code


def test_fast_math_does_not_depend_on_which_kernel_was_compiled_first(tmp_path, monkeypatch):
    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path))

    @exact_kernel
    def exact(x):
        return x**2

    @kernel
    def fast(x):
        return x**2

    assert exact(3.0) == fast(3.0)
    [exact_code], [fast_code] = (each.inspect_llvm().values() for each in (exact, fast))
    assert "fmul reassoc" not in exact_code
    assert "fmul reassoc" in fast_code
