import re
from pathlib import Path

import pytest

from clew import ClewError
from clew.core.config.capacity.placement import place
from clew.core.config.capacity.reading import in_force, read_config
from clew.core.config.catalogue import CLUSTER_PROPERTIES, QUEUE_PROPERTIES, is_read, unknown_property, unmodelled
from clew.core.config.properties import CS, RM, Properties

TWO = {CS + "root.queues": "a,b", CS + "root.a.capacity": "40", CS + "root.b.capacity": "60"}


def test_defaults_are_hadoops():
    config = read_config(TWO)
    assert (config.rm.minimum_allocation, config.rm.maximum_allocation) == ((1024, 1), (8192, 4))
    assert (config.rm.node_expiry_ms, config.rm.am_expiry_ms, config.rm.token_expiry_ms) == (600_000, 900_000, 600_000)
    assert (config.dominant, config.preemption.enabled, config.rm.max_attempts) == (False, False, 2)
    assert config.find("a").am_percent == 0.10000000149011612
    assert list(config.queues) == ["root", "root.a", "root.b"]


@pytest.mark.parametrize(
    ("name", "value", "reason"),
    [
        (CS + "root.a.capacity", "140", "not between 0 and 100"),
        (CS + "root.a.capacity", "40%", "not a number"),
        (CS + "root.a.user-limit-factor", "1e99", "not a number"),
        (CS + "root.b.capacity", "2w", "siblings cannot mix"),
        (CS + "root.a.state", "paused", "neither RUNNING nor STOPPED"),
        (CS + "root.a.ordering-policy", "lifo", "not a policy for a leaf"),
        (CS + "root.a.maximum-allocation-mb", "9000", "more than the cluster's"),
        (CS + "root.a.maximum-applications", "9" * 12, "32 bits"),
        (CS + "root.queues", "", "no queues"),
        (CS + "root.queues", "a,b,a", "'a' is listed twice"),
        (CS + "root.queues", "a,b,a.x", "has a dot"),
        (CS + "resource-calculator", "Dominant", "is neither"),
        (CS + "queue-mappings", "u:ana", "not like u:USER:QUEUE"),
        (CS + "queue-mappings", "u:ana:c", "not a leaf queue"),
        (CS + "queue-mappings", "u:%user:a.%user", "under a leaf"),
        (CS + "mapping-rule-format", "xml", "neither legacy nor json"),
        (RM + "am.max-attempts", "0", "not positive"),
        ("yarn.scheduler.minimum-allocation-mb", "16384", "not between 1 and"),
        ("yarn.nm.liveness-monitor.expiry-interval-ms", "10", "less than the heartbeat"),
    ],
)
def test_a_refusal_names_the_property(name, value, reason):
    with pytest.raises(ClewError, match=f"^{re.escape(name)}: .*{reason}"):
        read_config(TWO | {name: value})


def test_a_wrong_sum_lists_its_parts_unless_checks_are_off():
    wrong = TWO | {CS + "root.a.capacity": "50"}
    with pytest.raises(ClewError, match=re.escape("add up to 110, not 100 (a 50, b 60)")):
        read_config(wrong)
    assert read_config(wrong, check=False).find("a").capacities[""].capacity == 0.5


def test_variables_expand_as_in_hadoop():
    values = Properties({"a": "${b}/${c}", "b": "${env.NONE:-x}", "c": "3", "d": "${d}", "e": "${nowhere}${c}"})
    assert [values.get(name) for name in "ade"] == ["x/3", "${d}", "${nowhere}${c}"]
    with pytest.raises(ClewError, match="substitutions"):
        Properties({"a": "${b}", "b": "${a}"}).get("a")
    with pytest.raises(ClewError, match="expand past the limit"):
        Properties({"a": "${b}" * 9, "b": "x" * 200_000}).get("a")


def test_short_names_work_only_where_they_are_unique():
    nested = {
        CS + f"root.{parent}.{key}": value for parent in "ab" for key, value in [("queues", "x"), ("x.capacity", "100")]
    }
    config = read_config(TWO | nested | {CS + "queue-mappings": "u:ana:b.x"})
    assert (config.find("x"), config.is_ambiguous("x"), config.find("a").path) == (None, True, "root.a")
    assert [place(config, user, "default", "rm_app") for user in ("ana", "bo")] == ["root.b.x", None]


def test_a_refresh_leaves_some_properties_for_the_next_start():
    files = TWO | {"yarn.scheduler.minimum-allocation-mb": "512", "yarn.scheduler.maximum-allocation-mb": "16384"}
    assert in_force(TWO | {CS + "node-locality-delay": "1"}, files) == TWO | {
        "yarn.scheduler.maximum-allocation-mb": "16384"
    }


def test_only_settings_that_matter_are_warned_of():
    harmless = {CS + "lazy-preemption-enabled": "false", CS + "root.a.reservable": "false", "yarn.log.x": "y"}
    assert unmodelled(TWO | harmless) == []
    mattering = {
        CS + "lazy-preemption-enabled": "TRUE",
        CS + "root.a.reservable": "true",
        CS + "root.b.ordering-policy": "fifo-with-partitions",
        CS + "queue-mappings": "g:staff:a",
    }
    warnings = unmodelled(TWO | mattering)
    assert [warning.split(": ")[0] for warning in warnings] == list(mattering)


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        (CS + "root.a.capcity", CS + "root.a.capacity"),
        (CS + "a.capacity", CS + "root.a.capacity"),
        (CS + "root.bb.user-limit-factor", CS + "root.b.user-limit-factor"),
        ("root.a.maximum-capacity", CS + "root.a.maximum-capacity"),
        (CS + "maximum-am-percent", CS + "maximum-am-resource-percent"),
    ],
)
def test_a_misspelt_property_gets_the_right_one(typed, meant):
    assert f"did you mean {meant}" in unknown_property(typed, TWO)
    assert unknown_property(meant, TWO) is None


def test_the_catalogue_lists_what_is_read(monkeypatch):
    read, get = set(), Properties.get
    monkeypatch.setattr(Properties, "get", lambda self, name: read.add(name) or get(self, name))
    read_config(TWO)
    read_config(TWO | {CS + "mapping-rule-format": "json", RM + "scheduler.monitor.enable": "true"})
    monitors = {RM + "scheduler.monitor.policies": "QueueManagementDynamicEditPolicy,AutoCreatedQueueDeletionPolicy"}
    for mode in ("auto-create-child-queue", "auto-queue-creation-v2"):
        creating = {f"{CS}root.a.{mode}.enabled": "true", RM + "scheduler.monitor.enable": "true"}
        read_config(TWO | creating | monitors | {"yarn.acl.enable": "true"})
    assert CLUSTER_PROPERTIES | {f"{CS}root.a.{name}" for name in QUEUE_PROPERTIES} <= read
    managed = TWO | {CS + "root.a.auto-create-child-queue.enabled": "true"}
    assert all((unknown_property(name, managed) or "is not modelled").endswith("is not modelled") for name in [*read])


def test_the_manual_names_every_property():
    manual = (Path(__file__).parents[2] / "docs/settings.md").read_text()
    short = [
        re.sub(r"^yarn\.(scheduler\.capacity\.|resourcemanager\.(monitor\.capacity\.preemption\.)?)", "", name)
        for name in CLUSTER_PROPERTIES
    ]
    assert [name for name in [*short, *QUEUE_PROPERTIES] if f"`{name}`" not in manual] == []


def test_a_template_is_kept_and_can_be_set_only_where_queues_are_created():
    name = CS + "root.a.leaf-queue-template.user-limit-factor"
    managed = TWO | {CS + "root.a.auto-create-child-queue.enabled": "true"}
    wildcard = CS + "root.*.auto-queue-creation-v2.leaf-template.acl_submit_applications"
    assert all(map(is_read, [name, wildcard, "yarn.resource-types.yarn.io/gpu.maximum-allocation"]))
    assert unknown_property(name, managed) is None
    assert unknown_property(wildcard, managed) is None
    assert unknown_property(name, TWO) is not None
    with pytest.raises(ClewError, match=r"leaf-queue-template\.capacity: 'lots' is not a number"):
        read_config(managed | {CS + "root.a.leaf-queue-template.capacity": "lots"})
