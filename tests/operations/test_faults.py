import pytest

from tests.support.faults import KINDS, Ordeal


@pytest.mark.timeout(400)
def test_after_one_fault_of_each_kind_the_results_are_those_of_an_undisturbed_run(tmp_path):
    with Ordeal(tmp_path, 3000) as ordeal:
        recoveries, repeated = ordeal.run(len(KINDS), seed=1)
    assert len(dict(recoveries)) == len(KINDS)
    assert repeated < ordeal.rows / 2
