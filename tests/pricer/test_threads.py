import threading

import pytest

from tickwise_pricer.threads import spread


def test_nested_work_keeps_its_order_and_its_limit_of_threads():
    def row(first):
        return spread(lambda second: (first, second, threading.get_ident()), range(20), 3)

    cells = [cell for found in spread(row, range(20), 3) for cell in found]
    assert [cell[:2] for cell in cells] == [(a, b) for a in range(20) for b in range(20)]
    assert len({cell[2] for cell in cells}) <= 3


def test_the_first_error_is_raised_and_the_threads_serve_again():
    together = threading.Barrier(2, timeout=20)

    def fail(task):
        together.wait()
        raise KeyError(task)

    with pytest.raises(KeyError, match="0"):
        spread(fail, range(100), 2)
    assert sorted(spread(lambda _: together.wait(), range(2), 2)) == [0, 1]
