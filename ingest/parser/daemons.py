"""Which Hadoop daemon wrote a record, judged by its logger or else by its text, and what to give in its place."""

import re

RESOURCE_MANAGER = "resourcemanager"
NODE_MANAGER = "nodemanager"

_LOGGERS = {
    RESOURCE_MANAGER: """
        AMLauncher AMRMTokenSecretManager AbstractCSQueue AbstractContainerAllocator AbstractLeafQueue
        AbstractParentQueue AbstractYarnScheduler ActiveStandbyElectorBasedElectorService AdminService
        AllocationFileLoaderService AppSchedulable AppSchedulingInfo ApplicationMasterLauncher ApplicationMasterService
        CapacityScheduler CapacitySchedulerConfiguration CapacitySchedulerQueueManager ClientRMService
        DecommissioningNodesWatcher DefaultAMSProcessor DelegationTokenRenewer EmbeddedElectorService FSAppAttempt
        FSLeafQueue FSPreemptionThread FSSchedulerApp FSSchedulerNode FairScheduler FiCaSchedulerApp FiCaSchedulerNode
        FifoScheduler FileSystemRMStateStore LeafQueue LeveldbRMStateStore MaxRunningAppsEnforcer
        NMTokenSecretManagerInRM NodeAttributesManagerImpl NodesListManager ParentQueue
        ProportionalCapacityPreemptionPolicy RMActiveServiceContext RMAppAttemptImpl RMAppAttemptMetrics RMAppImpl
        RMAppManager RMAppManager$ApplicationSummary RMAuditLogger RMContainerImpl RMContainerTokenSecretManager
        RMDelegationTokenSecretManager RMNodeImpl RMNodeLabelsManager RMServerUtils RMStateStore
        RegularContainerAllocator ResourceManager ResourceTrackerService SchedulerApplicationAttempt SchedulerNode
        ZKRMStateStore""",
    NODE_MANAGER: """
        AppLogAggregatorImpl ApplicationImpl AuxServices CGroupsHandlerImpl ContainerCleanup ContainerExecutor
        ContainerImpl ContainerLaunch ContainerManagerImpl ContainerScheduler ContainersLauncher ContainersMonitorImpl
        DefaultContainerExecutor DefaultOOMHandler DeletionService DirectoryCollection LinuxContainerExecutor
        LocalDirsHandlerService LocalizedResource LogAggregationService NMAuditLogger NMContainerTokenSecretManager
        NMLeveldbStateStoreService NMTokenSecretManagerInNM NodeHealthScriptRunner NodeManager NodeResourceMonitorImpl
        NodeStatusUpdaterImpl NonAggregatingLogHandler PrivilegedOperationExecutor RecoveredContainerLaunch
        ResourceLocalizationService TimedHealthReporterService""",
    "namenode": "BlockManager BlockStateChange FSDirectory FSEditLog FSImage FSNamesystem NameNode StateChange",
    "secondarynamenode": "SecondaryNameNode",
    "datanode": "BlockPoolSliceStorage DataNode DirectoryScanner FsDatasetImpl VolumeScanner clienttrace",
    "journalnode": "Journal JournalNode",
    "zkfc": "DFSZKFailoverController ZKFailoverController",
    "zookeeper": "FastLeaderElection NIOServerCnxnFactory PrepRequestProcessor QuorumPeer ZooKeeperServer",
    "historyserver": "HistoryFileManager JobHistory JobHistoryServer",
    "timelineserver": "ApplicationHistoryServer TimelineReaderServer",
    "application": """
        ApplicationMaster CoarseGrainedExecutorBackend DAGAppMaster DAGScheduler MRAppMaster RMContainerAllocator
        SparkContext TaskAttemptImpl TezChild YarnAllocator YarnChild""",
}
DAEMON_OF_LOGGER = {logger: name for name, loggers in _LOGGERS.items() for logger in loggers.split()}

_TITLES = {
    "namenode": "the HDFS NameNode",
    "secondarynamenode": "the HDFS SecondaryNameNode",
    "datanode": "an HDFS DataNode",
    "journalnode": "an HDFS JournalNode",
    "zkfc": "the HDFS failover controller",
    "zookeeper": "a ZooKeeper server",
    "historyserver": "the MapReduce JobHistory server",
    "timelineserver": "the YARN timeline server",
    "application": "an application (its AM, driver or task)",
}
WHAT_TO_GIVE = (
    "give the ResourceManager's log (*-resourcemanager-HOST.log in $HADOOP_LOG_DIR on its host), "
    "or NodeManagers' (*-nodemanager-HOST.log)"
)

_BANNER = re.compile(r"STARTUP_MSG: Starting (\w+)\s")
_OWN_CODE = re.compile(
    r"(?:^Service |\n\s*at (?:\S+/)?)org\.apache\.hadoop\.yarn\.server\.(resourcemanager|nodemanager)\.", re.ASCII
)
_CALLED_ANOTHER = re.compile(r"RemoteException|\.ipc\.Client\.call|RPCUtil\.unwrap")


def daemon(logger: str, message: str) -> str | None:
    """The daemon that this record proves the text to come from, or None if any daemon could have written it."""
    if name := DAEMON_OF_LOGGER.get(logger):
        return name
    if message.startswith("STARTUP_MSG") and (banner := _BANNER.search(message)):
        return banner[1].lower()
    return _by_stack(message) if "yarn.server." in message else None


def _by_stack(message: str) -> str | None:
    """A caller prints the stack of the daemon that it called, too. An NM calls the RM far more than the RM an NM."""
    named = set[str](_OWN_CODE.findall(message))
    if _CALLED_ANOTHER.search(message):
        return NODE_MANAGER if "NodeStatusUpdaterImpl" in message else None
    return named.pop() if len(named) == 1 else None


def wrong_daemon(name: str) -> str:
    """Why a file is of no use."""
    if name == NODE_MANAGER:
        return "a log of a NodeManager, which `clew import` reads but an archive does not keep"
    return f"a log of {_TITLES.get(name, f'the {name}')}, which says nothing of YARN's scheduling; {WHAT_TO_GIVE}"
