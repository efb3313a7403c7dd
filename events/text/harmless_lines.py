"""The warnings, errors and exceptions that a healthy RM prints, and why each is harmless."""

# Each reason has the words that mark its records, separated by "|".
_MARKS = {
    "the limit was waived, and the application started": "maximum-am-resource-percent is insufficient",
    "the application takes the RM's default": "The specific max attempts: ",
    "every successful change of a container's size prints it": "RELEASED on a stand-in",
    "threads say so when the RM stops": """ExpiredTokenRemover|Returning, interrupted|interrupted. Returning.
        |hread interrupted|interrupted during join|Interrupted while joining|is interrupted. Exiting""",
    "the web server says so when the RM stops": "HttpServer Acceptor: isRunning is false",
    "a client asked about an application that this RM does not know": """ApplicationNotFoundException
        |attempting to access|Failed to read the application|Failed to read the attempts of the application""",
    "a client asked whether a feature is on": "YARNFeatureNotEnabledException",
    "a client tried the standby first, and goes on to the active RM": "StandbyException|is not Active!",
    "an AM registers again after a restart of the RM": """ApplicationMasterNotRegisteredException
        |AM is not registered for known application attempt""",
    "a client hung up, as it does when it ends": """threw exception [java.io.IOException: Connection reset by peer
        |: output error
        |ClosedChannelException|EofException""",
    "part of a rejection, which is a finding of its own": """Application submitted to a queue without parent
        |Could not auto-create leaf queue|Unknown queue: |Failed to submit application to parent""",
    "the scheduler had already let go of it": """Couldn't find application |state, ignore container allocate request
        |just added it to finishedApplications list""",
    "the RM takes such a container to have ended": "was running but not reported",
    "the user has no groups, which matters only to queue mappings and ACLs": """Unable to setup groups
        |No groups available for user|No groups found for user|unable to return groups for user
        |trying to get groups for user|Failed to get groups for user""",
    "the FairScheduler respells names that have a dot": "when it is used as a queue name",
    "an ask was offered a node that is too small or has no GPU": "does not have sufficient resource for",
    "the node's size stays as it is": "with the same resource: ",
    "a remark about the set-up, which does not affect scheduling": """Unable to load native-hadoop library
        |Failed to register MBean|Unable to initialize FileSignerSecretProvider|Couldn't find Proxy CA data
        |Could not verify Certificate, Public Key, and Private Key|an attempt to override final parameter
        |Cannot locate configuration: tried hadoop-metrics2|is deprecated. Instead|It is deprecated
        |Accessible node labels for root queue
        |Log Aggregation is disabled|Will not attempt to authenticate using SASL""",
}
_REASONS = {mark.strip(): reason for reason, marks in _MARKS.items() for mark in marks.split("|")}


def why_harmless(text: str) -> str | None:
    return next((reason for mark, reason in _REASONS.items() if mark in text), None)
