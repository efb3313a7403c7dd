"""Which Hadoop daemon wrote a record, judged by its logger."""

import re

RESOURCE_MANAGER = "resourcemanager"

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
    "nodemanager": """
        ApplicationImpl AuxServices ContainerImpl ContainerLaunch ContainerManagerImpl ContainerScheduler
        ContainersMonitorImpl DefaultContainerExecutor DirectoryCollection LinuxContainerExecutor
        LocalDirsHandlerService LocalizedResource LogAggregationService NMAuditLogger NMContainerTokenSecretManager
        NMTokenSecretManagerInNM NodeManager NodeResourceMonitorImpl NodeStatusUpdaterImpl
        ResourceLocalizationService""",
    "namenode": "BlockManager BlockStateChange FSDirectory FSEditLog FSImage FSNamesystem NameNode StateChange",
    "secondarynamenode": "SecondaryNameNode",
    "datanode": "BlockPoolSliceStorage DataNode DirectoryScanner FsDatasetImpl VolumeScanner clienttrace",
    "journalnode": "Journal JournalNode",
    "historyserver": "HistoryFileManager JobHistory JobHistoryServer",
    "timelineserver": "ApplicationHistoryServer TimelineReaderServer",
    "application": "ApplicationMaster DAGAppMaster MRAppMaster RMContainerAllocator SparkContext TaskAttemptImpl",
}
DAEMON_OF_LOGGER = {logger: name for name, loggers in _LOGGERS.items() for logger in loggers.split()}

_BANNER = re.compile(r"STARTUP_MSG: Starting (\w+)\s")


def daemon(logger: str, message: str) -> str | None:
    """The daemon that this record proves the text to come from, or None if any daemon could have written it."""
    if name := DAEMON_OF_LOGGER.get(logger):
        return name
    if message.startswith("STARTUP_MSG") and (banner := _BANNER.search(message)):
        return banner[1].lower()
    return None
