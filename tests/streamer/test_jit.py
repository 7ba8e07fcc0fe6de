import os
import subprocess
import sys

from tickwise_learner.mixture import log_density, tail
from tickwise_streamer.jit import kernel

KERNEL = "from tickwise_streamer.jit import kernel\n@kernel\ndef {}():\n    return {}\n"
CALLER = "from tickwise_callee import inner\n" + KERNEL.format("outer", "inner()")


def test_a_changed_callee_is_never_run_stale(tmp_path):
    (tmp_path / "tickwise_caller.py").write_text(CALLER)
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    command = [sys.executable, "-B", "-c", "import tickwise_caller as c; print(c.outer())"]
    for value in (1, 22):
        (tmp_path / "tickwise_callee.py").write_text(KERNEL.format("inner", value))
        assert int(subprocess.check_output(command, cwd=tmp_path, env=environment)) == value
    assert list((tmp_path / "cache").rglob("*.nbi"))


def test_a_kernel_shares_no_code_with_what_was_compiled_before_it(tmp_path, monkeypatch):
    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path))

    @kernel
    def both(table):
        return log_density(table, table[0, 0]) + tail(table, table[0, 0], 1.0)

    both.compile("(float64[:, ::1],)")
    [code] = both.inspect_llvm().values()
    assert "define internal" in code
    assert "define linkonce_odr" not in code
