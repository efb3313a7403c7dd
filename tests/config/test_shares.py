"""Random settings, against what Hadoop made of them. tests/reference/shares.py records more."""

import pytest
from recording import read_lines
from stores import RECORDINGS

from clew import ClewError
from clew.core.config.arithmetic import add_up
from clew.core.config.capacity.effective import application_limits, shares
from clew.core.config.capacity.reading import read_config

CASES = read_lines(RECORDINGS / "shares.jsonl.gz")
REFUSED = [case for case in CASES if "error" in case]
ACCEPTED = [case for case in CASES if "error" not in case]


def test_what_hadoop_refuses_is_refused_by_name():
    assert len(REFUSED) > 30
    for case in REFUSED:
        with pytest.raises(ClewError, match=r"^yarn\.scheduler\.capacity\.root\.\S+: "):
            read_config(case["conf"])


def test_shares_and_limits_are_hadoops_to_the_bit():
    assert len(ACCEPTED) > 100
    for case in ACCEPTED:
        config, totals = read_config(case["conf"]), {name: tuple(size) for name, size in case["totals"].items()}
        ours = shares(config, totals)
        assert config.queues.keys() == case["queues"].keys()
        for path, hadoops in case["queues"].items():
            queue = config.queues[path]
            assert (queue.state, list(queue.maximum_allocation)) == (hadoops["state"], hadoops["maximum_allocation"])
            for partition, figures in hadoops["shares"].items():
                share = ours[path, partition]
                wanted = [0 if figure == "NaN" else figure for figure in figures]
                assert [*share[:4], share.absolute_capacity, share.absolute_max_capacity] == wanted, (path, case)
            if queue.leaf:
                limits = application_limits(config, queue, ours, add_up(list(totals.values())))
                assert list(limits) == hadoops["applications"], (path, case)
