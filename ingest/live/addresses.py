"""Where the RMs are, and as whom to ask them. An address is kept without its credentials, so it can be shown."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple
from urllib.parse import parse_qs, urlsplit

from clew.events.errors import ClewError

PASSWORD_VARIABLE = "CLEW_PASSWORD"

_RM = "yarn.resourcemanager."
_API = re.compile(r"(.*?)(/ws|(?<=/resourcemanager))(?:/v1(?:/cluster(?:/.*)?)?)?")
_PAGE = re.compile(r"/cluster(?:/.*)?|/ui2(?:/.*)?")
_VARIABLE = re.compile(r"\$\{([^}]+)\}")


class Address(NamedTuple):
    """`root` is what comes before /conf and /logs. A gateway such as Knox puts the API at /v1, without the /ws."""

    root: str
    api: str
    user: str | None = None

    def __str__(self) -> str:
        return self.root


def address_of(text: str) -> Address:
    """Takes whatever page of the RM was in the browser."""
    try:
        url = urlsplit(text.strip() if "://" in text else f"http://{text.strip()}")
        port = url.port
    except ValueError:
        raise ClewError("the RM's address has a bad host or port; it looks like http://rm.example.com:8088") from None
    if url.password is not None:
        raise ClewError(
            f"a password in an address shows in the process list; use --user, with the password in {PASSWORD_VARIABLE}"
        )
    if url.scheme not in ("http", "https") or not url.hostname or not text.isprintable():
        raise ClewError(f"{text.partition('?')[0]!r:.200} is no address of an RM, such as http://rm.example.com:8088")
    host = url.netloc.rpartition("@")[2] + (":8088" if port is None and "://" not in text else "")
    path = url.path.rstrip("/")
    api = _API.fullmatch(path)
    prefix, ws = api.groups() if api else (_PAGE.sub("", path), "/ws")
    root = f"{url.scheme}://{host}{prefix}"
    return Address(root, f"{root}{ws}/v1/cluster", url.username or parse_qs(url.query).get("user.name", [None])[0])


def addresses(urls: Sequence[str]) -> list[Address]:
    return list(dict.fromkeys(map(address_of, urls or _configured())))


def _configured() -> list[str]:
    from clew.ingest.conf.hadoop_xml import XmlReader, read_bytes

    folder = os.environ.get("YARN_CONF_DIR") or os.environ.get("HADOOP_CONF_DIR")
    if not folder:
        raise ClewError("give the RM's address, such as http://rm.example.com:8088, or set HADOOP_CONF_DIR")
    path = Path(folder, "yarn-site.xml")
    site = {name.strip(): value.strip() for name, value, _ in XmlReader().properties(path, read_bytes(path))}
    is_secure = site.get("yarn.http.policy", "").upper() == "HTTPS_ONLY"
    scheme, name, port = ("https", "webapp.https.address", 8090) if is_secure else ("http", "webapp.address", 8088)
    is_pair = site.get(_RM + "ha.enabled", "").lower() == "true"
    suffixes = [f".{one.strip()}" for one in site.get(_RM + "ha.rm-ids", "").split(",") if one.strip()]
    found = []
    for suffix in suffixes if is_pair else [""]:
        host = _expanded(site, f"{_RM}hostname{suffix}")
        place = _expanded(site, f"{_RM}{name}{suffix}") or (host and f"{host}:{port}")
        place = place and re.sub(r"^0\.0\.0\.0(?=:)", host or "0.0.0.0", place)
        if place and not place.startswith("0.0.0.0"):
            found.append(f"{scheme}://{place}")
    if not found:
        raise ClewError(f"{path} names no ResourceManager; give its address, such as http://rm.example.com:8088")
    return found


def _expanded(site: Mapping[str, str], name: str) -> str:
    value = site.get(name, "")
    for _ in range(5):
        value = _VARIABLE.sub(lambda found: site.get(found[1], found[0]), value)[:2000]
    return value
