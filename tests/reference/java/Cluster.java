package reference;

import com.fasterxml.jackson.databind.JsonNode;
import java.util.*;
import org.apache.hadoop.metrics2.lib.DefaultMetricsSystem;
import org.apache.hadoop.yarn.api.records.*;
import org.apache.hadoop.yarn.conf.YarnConfiguration;
import org.apache.hadoop.yarn.server.api.protocolrecords.*;
import org.apache.hadoop.yarn.server.resourcemanager.*;
import org.apache.hadoop.yarn.server.resourcemanager.rmapp.attempt.RMAppAttempt;
import org.apache.hadoop.yarn.server.resourcemanager.rmcontainer.*;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.*;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.fair.FairScheduler;
import org.apache.log4j.Level;
import org.apache.log4j.LogManager;

/** The running ResourceManager, and the scenario's names for the things in it, which outlive a restart. */
final class Cluster {
  final Truth truth = new Truth();
  final Map<String, ApplicationId> apps = new HashMap<>();
  final Map<ContainerId, NMContainerStatus> granted = new HashMap<>();
  Manager rm;
  boolean serveRest;

  void boot() throws IllegalAccessException {
    rm = new Manager(serveRest);
    rm.init(new YarnConfiguration());
    rm.start();
    if (rm.getResourceScheduler() instanceof FairScheduler fair) {
      FairThreads.drive(fair);
    }
  }

  /** A crash: the old process writes nothing more, and a new one reads the state store. */
  void restart() throws IllegalAccessException {
    LogManager.getLoggerRepository().setThreshold(Level.OFF);
    Timeline.clear();
    rm.stop();
    Timeline.clear();
    truth.forget();
    ClusterMetrics.destroy();
    QueueMetrics.clearQueueMetrics();
    DefaultMetricsSystem.shutdown();
    LogManager.getLoggerRepository().setThreshold(Level.ALL);
    boot();
  }

  /** What the container's token told the NodeManager; it hands this back to a restarted RM. */
  NMContainerStatus launchRecord(ContainerId id) {
    RMContainer live = scheduler().getRMContainer(id);
    return live == null ? granted.getOrDefault(id, launchRecord(id, Resource.newInstance(0, 0), Priority.UNDEFINED, ""))
        : launchRecord(id, live.getAllocatedResource(), live.getAllocatedPriority(), live.getNodeLabelExpression());
  }

  private static NMContainerStatus launchRecord(ContainerId id, Resource size, Priority priority, String partition) {
    return NMContainerStatus.newInstance(id, 0, ContainerState.RUNNING, size, "", -1000, priority,
        Timeline.currentTimeMillis(), partition, ExecutionType.GUARANTEED, -1);
  }

  /** A full container id, or NAME/N for container N of the named application's current attempt. */
  ContainerId containerId(JsonNode reference) {
    String[] parts = reference.asText().split("/");
    return parts.length == 1 ? ContainerId.fromString(parts[0]) : ContainerId.newContainerId(
        attempt(parts[0]).getAppAttemptId(), (rm.getRMContext().getEpoch() << 40) + Long.parseLong(parts[1]));
  }

  ApplicationId appId(JsonNode c) {
    return apps.get(c.get("app").asText());
  }

  RMAppAttempt attempt(JsonNode c) {
    return attempt(c.get("app").asText());
  }

  RMAppAttempt attempt(String app) {
    return rm.getRMContext().getRMApps().get(apps.get(app)).getCurrentAppAttempt();
  }

  AdminService admin() {
    return rm.getRMContext().getRMAdminService();
  }

  ClientRMService client() {
    return rm.getClientRMService();
  }

  AbstractYarnScheduler<?, ?> scheduler() {
    return (AbstractYarnScheduler<?, ?>) rm.getResourceScheduler();
  }
}
