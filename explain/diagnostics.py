"""Finds the cause in a diagnostic or a stack trace, and says it in plain words with the step that helps.

Hadoop puts the cause last, behind the wrappers that each layer added. A clause keeps the words that people search for.
"""

import re
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

from clew.explain.wording import as_clause


class Fault(NamedTuple):
    clause: str
    remedy: str | None = None


MEMORY_REMEDIES = {
    "physical": "Give it a larger container, or a smaller heap within it.",
    "virtual": "Raise yarn.nodemanager.vmem-pmem-ratio, or set yarn.nodemanager.vmem-check-enabled to false, and "
    "restart the NodeManagers. A JVM reserves far more virtual memory than it uses.",
}
_LONGEST_READ = 12_000
_PEER = re.compile(
    r"\bto ([\w.\-]+)(?:/[\d.]*)?(:\d+) failed on|DestHost:destPort ([\w.\-]+)(:\d+)"
    r'|destination host is: "([\w.\-]+)"(:\d+)|remote=([\w.\-]*)/?[\d.]*(:\d+)|Service: ([\w.\-]+)(:\d+)'
)
_UNRESOLVED = re.compile(
    r'destination host is: "([\w.\-]+)"|UnknownHostException: (?!Invalid host name)([\w.\-]*\w)'
    r'|local host is: "([\w.\-]+)"'
)
_MEMORY = re.compile(
    r"beyond (?:the ')?(virtual|physical)'? memory limits?"
    r"(?:\. Current usage: (.{1,20}? of .{1,20}?) physical memory used(?:; (.{1,20}? of .{1,20}?) virtual)?)?",
    re.IGNORECASE,
)
_WRAPPERS = re.compile(
    r"""Attempt\ recovered\ after\ RM\ restart
    | (?:Unmanaged\ a|A)pplication\ \S+\ failed[ ]
      (?:\d+\ times?\ (?:\([^)]*\)\ |in\ previous\ \d+\ milliseconds\ )*)?due\ to
    | AM\ Container\ for\ \S+\ exited\ with\s+exitCode:\ -?\d+(?:\ due\ to:)?
    | Error\ launching\ \S+\ Got\ exception:
    | For\ more\ detailed\ output.{0,400}?each\ attempt\. | For\ more\ detailed\ output[^\n]*
    | \.?\ ?Failing\ th(?:is\ attempt|e\ application)\.? | Diagnostics: | \[\d{4}-[\d: .-]{16,20}\]
    | Exception\ from\ container-launch[.:] | Container\ id:\ \S+ | Exit\ code:\ -?\d+ | Stack\ trace:
    | (?:[\w.$]{0,80}\$)?ExitCodeException(?:\ exitCode=-?\d+)?: | Error\ file:\ prelaunch\.err\.
    | Container\ exited\ with\ a\ non-zero\ exit\ code\ -?\d+\.? | Last\ \d+\ bytes\ of\ \S+\ :
    | ,\ diagnostics\ = | Diagnostics\.,
    | Dump\ of\ the\ process-tree[^\n]* | Shell\ (?:error\ )?output: | Exception\ message:
    | ^[ \t]*(?:at\ [\w$.<>/]+\(|\.\.\.\ \d+\ |\|-\ |log4j:WARN|SLF4J:|main\ :\ |WARNING:\ |Picked\ up\ )[^\n]*""",
    re.VERBOSE | re.MULTILINE | re.DOTALL,
)
_EXCEPTION_LINE = re.compile(r"\w(?:Exception|Error)(?::|$)")
_ERROR_LINE = re.compile(r"\b(?:Error|ERROR|FATAL)\b")
_LOG_LINE = re.compile(r"\b(?:INFO|WARN|ERROR)\b")


def gist(text: str | None, width: int = 300) -> Fault:
    """A known fault in plain words, or else the line most likely to hold the cause. The clause may be empty."""
    return plain_fault(text) or Fault(as_clause(_telling_lines((text or "")[:_LONGEST_READ]), width))


def plain_fault(text: str | None) -> Fault | None:
    text = (text or "")[:_LONGEST_READ]
    for pattern, describe in _faults():
        if match := pattern.search(text):
            return _of_renewal(text, _filled(describe, match) if isinstance(describe, Fault) else describe(match))
    return None


def peer(text: str | None) -> str | None:
    """The host and port that a failed call went to."""
    match = _PEER.search(text or "")
    return "".join(filter(None, match.groups())).strip(":") if match else None


def _filled(template: Fault, match: re.Match[str]) -> Fault:
    return Fault(match.expand(template.clause), template.remedy and match.expand(template.remedy))


def _telling_lines(text: str) -> str:
    lines = [line for raw in _WRAPPERS.sub("\n", text).splitlines() if (line := raw.strip(" \t."))]
    causes = [line.removeprefix("Caused by: ") for line in lines if line.startswith("Caused by: ")]
    first = next((line for kind in (_EXCEPTION_LINE, _ERROR_LINE) for line in lines if kind.search(line)), None)
    if first is None:
        return ". ".join(dict.fromkeys(line.rstrip(" :;,") for line in lines))
    if causes and (causes[-1].partition(": ")[2] or causes[-1]) not in first:
        return f"{causes[-1]}, which led to {first}" if ": " in first else causes[-1]
    is_context = first is not lines[0] and len(lines[0]) <= 100 and not _LOG_LINE.search(lines[0])
    return f"{first} ({lines[0]})" if is_context else first


def _of_renewal(text: str, fault: Fault) -> Fault:
    """What went wrong while a token was renewed is told as that."""
    token = re.search(r"Failed to renew token: Kind: (\w+), Service: ([^\s,]+)", text)
    if token is None:
        return fault
    return fault._replace(clause=f"the RM could not renew the {token[1]} for {token[2]}, as {fault.clause}")


def _memory(match: re.Match[str]) -> Fault:
    kind = match[1].lower()
    figures = match[2] if kind == "physical" else match[3]
    clause = f"the container went over its {kind} memory limit" + (f", using {figures}" if figures else "")
    return Fault(clause, MEMORY_REMEDIES[kind])


def _network(clause: str, remedy: str) -> Callable[[re.Match[str]], Fault]:
    def describe(match: re.Match[str]) -> Fault:
        address = peer(match.string) or "the other end"
        host = address.rpartition(":")[0]
        advice = remedy.format(address)
        if host in ("0.0.0.0", "localhost", "localhost.localdomain") or host.startswith("127."):
            advice += f" From another machine {host} is the wrong address: check /etc/hosts and the service's hostname."
        return Fault(clause.format(address), advice)

    return describe


def _unresolved(match: re.Match[str]) -> Fault:
    named = sorted(_UNRESOLVED.finditer(match.string), key=lambda found: found.lastindex or 0)
    host = named[0][named[0].lastindex or 0] if named else "of a host"
    return Fault(
        f"the name {host} does not resolve ({match[0]})",
        f"Add the name {host} to DNS, or to /etc/hosts on the machine that looked it up, or correct its spelling.",
    )


def _bind(match: re.Match[str]) -> Fault:
    named = re.search(r"(?:Problem binding to \[|Port in use: )([^\s\]]+)", match.string)
    address = named[1] if named else "its address"
    if "Cannot assign requested address" in match.string:
        return Fault(
            f"{address} is not an address of that machine (BindException: Cannot assign requested address)",
            "Correct the host's name in yarn-site.xml or /etc/hosts, or start the daemon on the host that has it.",
        )
    if "Permission denied" in match.string:
        return Fault(f"it may not listen on {address} (BindException: Permission denied)", "Use a port above 1023.")
    return Fault(
        f"another process already listens on {address} (BindException: Address already in use)",
        "Find it with `ss -ltnp`: often it is the same daemon, still running. Stop it, or choose another port.",
    )


def _late_token(match: re.Match[str]) -> Fault:
    times = re.search(r"current time is (\d{1,15}) found (\d{1,15})", match.string)
    late = f" {(int(times[1]) - int(times[2])) // 1000:,} s earlier" if times else ""
    return Fault(
        f"by the node's clock, the container's token had expired{late}",
        "Synchronize the clocks of the RM and the node with NTP. If they agree, the launch came too late.",
    )


_CLASSPATH = "Check the class's spelling, and that its jar is on the classpath."
_KERBEROS = "Check the keytab, the principal and the KDC, with kinit -kt on that host."

# The first that matches counts. A Fault here is a template for the match's groups.
_PATTERNS: tuple[tuple[str | re.Pattern[str], Fault | Callable[[re.Match[str]], Fault]], ...] = (
    (_MEMORY, _memory),
    (r"This token is expired", _late_token),
    (r"BindException", _bind),
    (r"UnknownHostException|UnresolvedAddressException|Unresolved address", _unresolved),
    (
        r"NoRouteToHostException|No route to host|Network is unreachable",
        _network("there is no route to {} (No route to host)", "Check that {} is up, and that no firewall rejects it."),
    ),
    (
        r"ConnectTimeoutException|Connection timed out|connect timed out|ready for connect",
        _network(
            "the connection to {} timed out", "Check that {} is up, and that no firewall drops packets to that port."
        ),
    ),
    (
        r"Connection refused|ConnectException",
        _network(
            "nothing listens at {} (Connection refused)",
            "Check that the service at {} is running, and listens on that address and port.",
        ),
    ),
    (
        r"SocketTimeoutException",
        _network("the call to {} timed out without an answer", "Look for a pause or an overload of the service at {}."),
    ),
    (
        r"Clock skew too great",
        Fault("Kerberos refused a host whose clock is off (Clock skew too great)", "Synchronize the clocks with NTP."),
    ),
    (r"(Login failure for [^\n]{1,200})", Fault(r"the Kerberos login failed: \1", _KERBEROS)),
    (r"No valid credentials provided", Fault("there is no valid Kerberos ticket (GSSException)", _KERBEROS)),
    (
        r"End of File Exception between|Connection reset by peer",
        _network("{} closed the connection in mid-call", "The log of the service at {} should say why."),
    ),
    (
        r"token \([^\n]{0,400}\) (is expired|can't be found in cache)|(tried to renew an expired token)",
        Fault(r"a delegation token is no longer valid (\1\2)", "Submit again with fresh tokens, or with a keytab."),
    ),
    (
        r"KeeperErrorCode = (ConnectionLoss|Session expired)",
        Fault(
            r"the connection to ZooKeeper was lost (\1)",
            "Check ZooKeeper's quorum and the RM's pauses. If ZooKeeper logs `Len error`, raise jute.maxbuffer.",
        ),
    ),
    (
        r"KeeperErrorCode = NoAuth",
        Fault(
            "ZooKeeper denied access (NoAuth)", "Another RM may have fenced this one. If not, check the znode's ACL."
        ),
    ),
    (
        r"Could not find or load main class (\S*\.MRAppMaster)",
        Fault(
            r"Java could not find or load main class \1",
            "Set HADOOP_MAPRED_HOME in yarn.app.mapreduce.am.env, or correct mapreduce.application.classpath.",
        ),
    ),
    (r"Could not find or load main class (\S+)", Fault(r"Java could not find or load main class \1", _CLASSPATH)),
    (
        r"(ClassNotFoundException|NoClassDefFoundError): (?:Class )?([\w.$/]+[.$/][\w$]+|\w+(?=\s*$|\s*\n))",
        Fault(r"the class \2 was not found (\1)", _CLASSPATH),
    ),
    (
        r"UnsupportedClassVersionError: (\S+)",
        Fault(r"\1 needs a newer Java (UnsupportedClassVersionError)", "Point JAVA_HOME at the Java it was built for."),
    ),
    (
        r'module (\S+) does not "(?:opens|exports) ([\w.]+)"',
        Fault(
            r"this Java is too new: it does not open \2 (InaccessibleObjectException)",
            r"Use Java 8 or 11, or add --add-opens \1/\2=ALL-UNNAMED to the JVM's options.",
        ),
    ),
    (
        r"Could not obtain block: \S+ file=(\S+)",
        Fault(r"HDFS could not obtain a block of \1", "Check the DataNodes, and the file with hdfs fsck."),
    ),
    (
        r"(?<!\S)(\S{0,200}/java): No such file",
        Fault(
            r"there is no \1 on the node", "Set JAVA_HOME in hadoop-env.sh on that node, and restart its NodeManager."
        ),
    ),
    (
        r"OutOfMemoryError: unable to create (?:new )?native thread",
        Fault("it could not start a thread (OutOfMemoryError)", "Raise the user's limit of processes (ulimit -u)."),
    ),
    (r"OutOfMemoryError: ([\w ]{1,60})", Fault(r"its JVM ran out of memory (OutOfMemoryError: \1)", "Raise its -Xmx.")),
    (r"Too many open files", Fault("it has too many open files", "Raise the user's limit of files (ulimit -n).")),
    (
        r"No space left on device|Could not find any valid local directory|No space available in any of the local dir",
        Fault(r"a disk is full or unusable (\g<0>)", "Free or replace the host's disks."),
    ),
    (
        r"Name node is in safe mode",
        Fault("HDFS is in safe mode, and takes no writes", "See why with `hdfs dfsadmin -report`, and let it leave."),
    ),
    (
        r"Resource (\S+) changed on src filesystem",
        Fault(r"\1 was changed after the submission", "Submit again, and do not overwrite files that a job uses."),
    ),
    (
        r"FileNotFoundException: File (?:does not exist: (\S*[^\s.])|(\S+) does not exist)",
        Fault(
            r"the file \1\2 does not exist (FileNotFoundException)",
            "Check the path, that every node can read that file system, and that nothing deleted the file meanwhile.",
        ),
    ),
    (
        r'Permission denied: user=([^\s,]+), access=(\w+), inode="([^"]+)"',
        Fault(r"HDFS denied \1 \2 access to \3 (Permission denied)", r"Give \1 that access, with hdfs dfs -chown."),
    ),
    (
        r"\bUser (\S+) not found",
        Fault(
            r"the user \1 was not found on the node", r"Create the account \1 on every node, or mend its LDAP client."
        ),
    ),
    (
        r"Requested user (\S+) is (?:not whitelisted|banned)",
        Fault(
            r"the node's container-executor does not allow the user \1",
            "Change min.user.id, allowed.system.users or banned.users in container-executor.cfg.",
        ),
    ),
    (
        r"The auxService: ?(\S+) does not exist",
        Fault(r"the node has no auxiliary service \1", r"Add \1 to yarn.nodemanager.aux-services, and restart it."),
    ),
    (
        r"Node : (\S+) does not have sufficient resource for .*?<memory:(\d+), vCores:(\d+)"
        r".*node total capability : <memory:(\d+), vCores:(\d+)",
        Fault(
            r"an ask for \2 MB and \3 vcores can never fit on \1, which has \4 MB and \5 vcores in all",
            "Ask for less, or raise yarn.nodemanager.resource.memory-mb or cpu-vcores.",
        ),
    ),
    (
        r"Retrying connect to server: ([\w.\-]*)/[\d.]*(:\d+)",
        Fault(
            r"the RM cannot connect to \1\2, and tries again", r"Check that the service at \1\2 is up and reachable."
        ),
    ),
    (
        r"Container released on a \*lost\* node",
        Fault("its node was lost", "Read that NodeManager's log, and see whether its host was shut down or reclaimed."),
    ),
)


@cache
def _faults() -> list[tuple[re.Pattern[str], Fault | Callable[[re.Match[str]], Fault]]]:
    """Most questions read no diagnostics, and need not wait for these to compile."""
    return [(re.compile(pattern), describe) for pattern, describe in _PATTERNS]
