"""Users' groups, and ACLs: `ana,bo etl,ops` names users and then groups, `*` is everyone, and a space is nobody."""

from collections.abc import Collection

from clew.core.config.properties import Properties, quoted, refusal

STATIC_GROUPS = "hadoop.user.group.static.mapping.overrides"


def read_groups(properties: Properties) -> dict[str, tuple[str, ...]]:
    """Each user's groups, the primary one first. There is no lookup, so only Hadoop's static mapping gives any."""
    groups = {}
    for entry in filter(None, properties.text(STATIC_GROUPS, "").split(";")):
        user, _, names = entry.partition("=")
        if not user or "=" in names:
            raise refusal(STATIC_GROUPS, f"{quoted(entry)} is not like user=group1,group2")
        groups[user] = tuple(filter(None, names.split(",")))
    return groups


def allows(acl: str, user: str, groups: Collection[str]) -> bool:
    users, named_groups = _parts(acl)
    return "*" in users + named_groups or user in users or any(group in named_groups for group in groups)


def names_groups(acl: str) -> bool:
    users, groups = _parts(acl)
    return bool(groups) and "*" not in users + groups


def _parts(acl: str) -> tuple[list[str], list[str]]:
    users, groups = ([name.strip() for name in part.split(",") if name.strip()] for part in acl.partition(" ")[::2])
    return users, groups
