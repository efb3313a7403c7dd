"""Waits in logs as people have them: rotated, of older releases, or with a fault outside the scheduler."""

import gzip
from pathlib import Path

import pytest
from incidents import STEMS, commands, imported, log_text, questions, records
from stores import cli

from clew.core.scheduler.capacity.releases import releases_of
from clew.core.state.cluster import Cluster

CASES = Path(__file__).parent / "cases"
APP = "application_1772442000000_000"
CS = "yarn.scheduler.capacity."
WAITS = ["am-limit", "user-am-limit", "user-limit", "queue-max", "cluster-full", "no-fit", "no-nodes", "reserved"]


def case(name):
    return gzip.decompress((CASES / f"{name}.log.gz").read_bytes()).decode()


def told(answer):
    return " ".join([answer["summary"], *(reason["text"] for reason in answer["reasons"]), *answer["remedies"]])


def rotated(text):
    return text[text.rindex("\n", 0, text.index("Storing application with id")) + 1 :]


def settings(folder, name, **changes):
    conf = {key: value for key, value in commands(name)[0]["conf"].items() if value is not None} | changes
    (folder / "conf.txt").write_text("".join(f"{key}={value}\n" for key, value in conf.items()))
    return folder / "conf.txt"


def without(text, *marks):
    return "".join(line for line in text.splitlines(keepends=True) if not any(mark in line for mark in marks))


@pytest.mark.sweep
@pytest.mark.parametrize("with_conf", [False, True])
@pytest.mark.parametrize("name", [name for name in [*WAITS, "partition-empty"] if name in STEMS])
def test_a_rotated_log_proves_the_cause_or_suspects_it_first(tmp_path, name, with_conf):
    store = imported(tmp_path, rotated(log_text(name)), conf=[settings(tmp_path, name)] * with_conf)
    for question in questions(name):
        answer = store.why(question["id"], question["when"])
        suspects = [suspect["cause"] for suspect in answer["suspects"]]
        if question["cause"] == "none":
            assert "none" in [answer["cause"], *suspects]
        else:
            assert [*suspects, answer["cause"]][0] == question["cause"]
        assert not (with_conf and "--conf" in str(answer))


def test_suspects_are_printed_with_what_settles_them(tmp_path):
    question, store = questions("user-limit")[0], imported(tmp_path, rotated(log_text("user-limit")))
    screen = cli("why", store.path, question["id"], "--at", question["when"].isoformat()).stdout
    listed = " ".join(screen.partition("Suspects, likeliest first")[2].split())
    assert listed.startswith("user-limit boris holds at least 75776 MB")
    assert "settled by capacity-scheduler.xml" in listed


def test_settings_that_a_grant_contradicts_give_no_limit(tmp_path):
    stale = settings(tmp_path, "queue-max", **{f"{CS}root.etl.maximum-capacity": "20"})
    question = questions("queue-max")[0]
    answer = imported(tmp_path, rotated(log_text("queue-max")), conf=stale).why(question["id"], question["when"])
    assert (answer["cause"], answer["suspects"][0]["cause"]) == ("unknown", "queue-max")
    assert "not those in force: root.etl held" in told(answer)


@pytest.mark.parametrize(
    ("version", "rules"),
    [
        ("2.2.0", ["2.6.0"]),
        ("2.6.0-cdh5.16.2", ["2.6.5", "2.6.0"]),
        ("2.6.5", ["2.6.5"]),
        ("2.7.3.2.6.5.0-292", ["2.7"]),
        ("2.9.2", ["2.10", "2.8"]),
        ("2.10.2", ["2.10"]),
        ("3.3.6", ["3.2"]),
        ("3.5.0", ["3.4"]),
    ],
)
def test_a_version_has_the_rules_that_were_read_or_those_of_its_neighbours(version, rules):
    assert [release.name for release in releases_of(Cluster(version=version))] == rules


@pytest.mark.parametrize(("version", "limit_mb"), [("3.0.3", 3072), ("3.1.4", 2048), ("3.4.1", 2048)])
def test_the_guarantee_is_rounded_before_the_factor_up_to_3_0(tmp_path, version, limit_mb):
    text = case("zero-capacity-before-3.4").replace("3.3.6", version).replace("Factor = 1.0", "Factor = 0.3")
    text = text.replace("\ncapacity = 0.0", "\ncapacity = 0.1").replace("\ncapacity = 1.0", "\ncapacity = 0.9")
    rows = imported(tmp_path, text).sql("SELECT limit_mb FROM queue_users WHERE queue = 'root.spare'")
    assert rows == [{"limit_mb": limit_mb}]


@pytest.mark.parametrize("banner", [True, False])
def test_a_capacity_of_0_holds_a_user_to_one_container_before_3_4(tmp_path, banner):
    text = case("zero-capacity-before-3.4")
    answer = imported(tmp_path, text if banner else without(text, "version = ")).why(f"{APP}1")
    assert answer["suspects"][0]["cause"] == "user-limit"
    assert "over the limit of 1024 MB" in answer["summary"]


def test_a_capacity_of_0_is_no_limit_from_3_4(tmp_path):
    text = case("zero-capacity-before-3.4").replace("3.3.6", "3.4.1")
    assert imported(tmp_path, text).why(f"{APP}1")["cause"] == "none"


def test_the_am_limit_was_once_a_count(tmp_path):
    answer = imported(tmp_path, case("am-limit-by-count-2.2")).why(f"{APP}5")
    assert answer["cause"] == "am-limit"
    assert "has 4 active applications, and may have 4" in answer["summary"]


@pytest.mark.parametrize("with_conf", [False, True])
def test_a_partitions_unprinted_share_is_unknown_and_not_0(tmp_path, with_conf):
    conf = [CASES / "partition-before-3.4.xml"] * with_conf
    answer = imported(tmp_path, case("partition-before-3.4"), conf=conf).why(f"{APP}3")
    assert answer["cause"] == "am-limit"
    assert " 0 MB" not in answer["summary"]
    assert ("8192 MB of the 8192 MB allowed" in answer["summary"]) == with_conf


def test_a_queues_default_label_places_the_am(tmp_path):
    store = imported(tmp_path, case("am-partition-by-default"), conf=CASES / "am-partition-by-default.xml")
    assert "the AMs in root.etl in partition gpu hold 4096 MB of the 4096 MB" in store.why(f"{APP}3")["summary"]


def test_without_the_default_label_no_node_is_to_be_stripped_of_its_own(tmp_path):
    answer = imported(tmp_path, case("am-partition-by-default")).why(f"{APP}3")
    assert answer["cause"] == "unknown"
    assert "replaceLabelsOnNode" not in told(answer)


@pytest.mark.parametrize(("limit", "cause"), [("userAmLimit", "user-am-limit"), ("amLimit", "am-limit")])
def test_takes_the_verdict_of_2_7_which_names_no_application(tmp_path, limit, cause):
    text = case("verdict-ignored-2.7").replace("userAmLimit", limit)
    assert imported(tmp_path, text).why(f"{APP}2")["cause"] == cause


def test_an_am_that_alone_is_over_the_limit_holds_back_its_own_user_too(tmp_path):
    text = (
        case("stated-am-limit")
        .replace("ivo", "hana")
        .replace("user-active-applications: 0", "user-active-applications: 1")
    )
    answer = imported(tmp_path, text).why("13")
    assert answer["cause"] == "am-limit"
    assert "_0012 alone was over" in told(answer)


@pytest.mark.parametrize(("own", "causes"), [(0, ["am-limit"]), (2, ["unknown", "am-limit", "user-am-limit"])])
def test_the_printed_counts_tell_whether_its_user_has_another_am(tmp_path, own, causes):
    text = without(case("verdict-ignored-2.7"), "not starting")
    text = text.replace("user-active-applications: 1", f"user-active-applications: {own}")
    text = text.replace("queue-active-applications: 1", "queue-active-applications: 5")
    answer = imported(tmp_path, text).why(f"{APP}2")
    assert [answer["cause"], *(suspect["cause"] for suspect in answer["suspects"])] == causes


def test_3_1_names_a_reservations_node(tmp_path):
    store = imported(tmp_path, case("reservation-named-3.1"))
    assert store.sql("SELECT id FROM nodes WHERE reserved_mb = 4096") == [{"id": "h2:8041"}]


def test_settings_that_2_6_accepted_are_used(tmp_path):
    store = imported(tmp_path, case("older-settings"), conf=CASES / "older-settings.xml")
    assert {row["id"]: row["guaranteed_mb"] for row in store.queues()}["root.archive"] == 8192


@pytest.mark.parametrize(
    ("name", "number", "cause", "words"),
    [
        ("unresolvable-node", "1", "launch-pending", ["cannot make its token", "worker-7f9c2", "DNS"]),
        ("all-nodes-denied", "1", "no-fit", ["blacklisted all 3 nodes"]),
        ("node-turned-away", "1", "no-nodes", ["turned away dn1 and dn2", "1536 MB", "2048 MB"]),
        ("zookeeper-lost", "1", "unknown", ["standby at 01:03:42, after losing ZooKeeper"]),
        ("id-only-in-error", "application_1737457391412_0058", "invalid-ask", ["13312 MB", "10240 MB"]),
    ],
)
def test_names_a_fault_outside_the_scheduler(tmp_path, name, number, cause, words):
    answer = imported(tmp_path, case(name)).why(number)
    assert answer["cause"] == cause
    assert [word for word in words if word not in told(answer)] == []


def test_a_blacklist_that_leaves_a_node_is_no_cause(tmp_path):
    text = case("all-nodes-denied").replace("[dn3], blacklistRemovals: []", "[dn3], blacklistRemovals: [dn1]")
    assert "blacklist" not in told(imported(tmp_path, text).why("1"))


def test_a_blacklist_in_a_rotated_log_is_only_a_suspect(tmp_path):
    answer = imported(tmp_path, rotated(case("all-nodes-denied"))).why("1")
    assert [answer["cause"], *(suspect["cause"] for suspect in answer["suspects"])][-1] == "no-fit"


@pytest.mark.parametrize(
    ("lines", "is_down"),
    [
        (["09:03:00 INFO ResourceManager: SHUTDOWN_MSG: "], True),
        (
            [
                "09:03:00 INFO ResourceManager: Transitioning to standby state",
                "09:04:00 INFO RMNodeImpl: h2:8041 Node Transitioned from NEW to RUNNING",
            ],
            False,
        ),
    ],
)
def test_an_rm_that_stepped_down_is_told_from_a_partner_that_works_on(tmp_path, lines, is_down):
    text = case("zero-capacity-before-3.4").replace("3.3.6", "3.4.1") + records(*lines)
    assert ("no active RM" in imported(tmp_path, text).why(f"{APP}1")["summary"]) == is_down


def test_none_is_not_claimed_beside_an_unexplained_failure(tmp_path):
    text = case("zero-capacity-before-3.4").replace("3.3.6", "3.4.1")
    text += records(f"09:03:00 ERROR Plugin: The ledger of {APP}1 is torn\njava.io.IOException: torn page")
    store = imported(tmp_path, text)
    assert store.why(f"{APP}1", "09:02:30")["cause"] == "none"
    assert store.why(f"{APP}1")["cause"] == "unknown"
    assert "torn" in told(store.why(f"{APP}1"))


def test_a_limit_is_not_rounded_to_a_least_allocation_that_the_log_does_not_give(tmp_path):
    """With the default of 1024 MB, the limit of 1966 MB would round up to all that the user holds."""
    text = case("zero-capacity-before-3.4").replace("\ncapacity = 0.0", "\ncapacity = 0.03")
    text = without(text.replace("\ncapacity = 1.0", "\ncapacity = 0.97"), "Using Scheduler", "minimumAllocation=")
    store = imported(tmp_path, text)
    assert store.sql("SELECT limit_mb FROM queue_users") == [{"limit_mb": None}]
    assert "user-limit" in [suspect["cause"] for suspect in store.why(f"{APP}1")["suspects"]]
