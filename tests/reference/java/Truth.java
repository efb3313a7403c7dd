package reference;

import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import org.apache.commons.lang3.reflect.MethodUtils;
import org.apache.hadoop.yarn.api.records.Resource;
import org.apache.hadoop.yarn.server.resourcemanager.RMContext;
import org.apache.hadoop.yarn.server.resourcemanager.rmapp.RMApp;
import org.apache.hadoop.yarn.server.resourcemanager.rmapp.attempt.RMAppAttempt;
import org.apache.hadoop.yarn.server.resourcemanager.rmcontainer.RMContainer;
import org.apache.hadoop.yarn.server.resourcemanager.rmcontainer.RMContainerState;
import org.apache.hadoop.yarn.server.resourcemanager.rmnode.RMNode;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.AbstractYarnScheduler;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.ResourceUsage;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.SchedulerApplicationAttempt;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.SchedulerNode;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.capacity.AbstractLeafQueue;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.capacity.CSQueue;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.capacity.CapacityScheduler;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.fair.FSLeafQueue;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.fair.FSQueue;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.fair.FairScheduler;
import org.apache.hadoop.yarn.util.resource.ResourceUtils;
import org.apache.hadoop.yarn.util.resource.Resources;

/** Reads the ResourceManager's own objects and reports the rows that changed since the last reading. */
public final class Truth {
  private static final Map<String, RMContainer> CONTAINERS = new LinkedHashMap<>();
  private final Map<String, Map<String, Object>> reported = new HashMap<>();
  private Set<String> queues = Set.of();
  private Map<String, Map<String, Object>> changes;

  public static void saw(RMContainer container) {
    if (container.getContainerId() != null) {
      CONTAINERS.put(container.getContainerId().toString(), container);
    }
  }

  void forget() {
    CONTAINERS.clear();
    reported.clear();
  }

  Map<String, Map<String, Object>> changes(RMContext rm) throws ReflectiveOperationException {
    changes = new TreeMap<>();
    if (reported.isEmpty()) {
      changes.put("reset", Map.of());
    }
    AbstractYarnScheduler<?, ?> scheduler = (AbstractYarnScheduler<?, ?>) rm.getScheduler();
    Set<String> paths = new HashSet<>();
    if (scheduler instanceof CapacityScheduler capacity) {
      queue(capacity.getRootQueue(), rm.getNodeLabelManager().getClusterNodeLabelNames());
      paths.addAll(capacity.getCapacitySchedulerQueueManager().getQueues().keySet());
    } else {
      for (FSQueue queue : ((FairScheduler) scheduler).getQueueManager().getQueues()) {
        queue(queue, scheduler.getClusterResource());
        paths.add(queue.getName());
      }
    }
    queues.stream().filter(path -> !paths.contains(path)).forEach(path -> {
      row("queues", path, "removed", true);
      reported.remove("queues" + path);
    });
    queues = paths;
    Map<Object, RMNode> nodes = new HashMap<>(rm.getInactiveRMNodes());
    nodes.putAll(rm.getRMNodes());
    nodes.values().forEach(node -> node(rm, node, scheduler.getSchedulerNode(node.getNodeID())));
    for (RMApp app : rm.getRMApps().values()) {
      RMAppAttempt current = app.getCurrentAppAttempt();
      app(app, current == null ? null : scheduler.getApplicationAttempt(current.getAppAttemptId()));
      app.getAppAttempts().values().forEach(this::attempt);
    }
    CONTAINERS.values().forEach(container -> container(container, scheduler.getSchedulerNode(container.getNodeId())));
    CONTAINERS.values().removeIf(RMContainer::completed);
    return changes;
  }

  /** Each queue's effective resources, capacities and limits, by path and partition. */
  static Map<String, Object> shares(RMContext rm) {
    Map<String, Object> queues = new TreeMap<>();
    CapacityScheduler scheduler = (CapacityScheduler) rm.getScheduler();
    for (CSQueue queue : scheduler.getCapacitySchedulerQueueManager().getQueues().values()) {
      Map<String, Object> partitions = new TreeMap<>();
      for (String label : queue.getConfiguredNodeLabels()) {
        Resource least = queue.getEffectiveCapacity(label);
        Resource most = queue.getEffectiveMaxCapacity(label);
        partitions.put(label, List.of(mb(least), least.getVirtualCores(), mb(most), most.getVirtualCores(),
            (double) queue.getQueueCapacities().getAbsoluteCapacity(label),
            (double) queue.getQueueCapacities().getAbsoluteMaximumCapacity(label)));
      }
      Map<String, Object> row = Json.row("shares", partitions, "state", queue.getState(),
          "maximum_allocation", List.of(mb(queue.getMaximumAllocation()),
              queue.getMaximumAllocation().getVirtualCores()));
      if (queue instanceof AbstractLeafQueue leaf) {
        row.put("applications", List.of(leaf.getMaxApplications(), leaf.getMaxApplicationsPerUser()));
      }
      queues.put(queue.getQueuePath(), row);
    }
    return queues;
  }

  private void queue(CSQueue queue, Set<String> partitions) {
    ResourceUsage usage = queue.getQueueResourceUsage();
    List<String> labels = queue.getConfiguredNodeLabels().stream()
        .filter(label -> label.isEmpty() || partitions.contains(label)).toList();
    row("queues", queue.getQueuePath(), "used_mb", mb(usage.getAllUsed()),
        "used_vcores", usage.getAllUsed().getVirtualCores(), "reserved_mb", mb(usage.getAllReserved()),
        "pending_mb", mb(usage.getAllPending()),
        "guaranteed_mb", labels.stream().mapToLong(label -> mb(queue.getEffectiveCapacity(label))).sum(),
        "max_mb", labels.stream().mapToLong(label -> mb(queue.getEffectiveMaxCapacity(label))).sum());
    custom("queues", queue.getQueuePath(), "used_resources", usage.getAllUsed());
    if (queue instanceof AbstractLeafQueue leaf) {
      row("queues", queue.getQueuePath(), "active_apps", leaf.getNumActiveApplications(),
          "pending_apps", leaf.getNumPendingApplications(),
          "am_mb", usage.getExistingNodeLabels().stream().mapToLong(label -> mb(usage.getAMUsed(label))).sum());
    } else {
      // A refresh can turn a leaf into a parent.
      row("queues", queue.getQueuePath(), "active_apps", null, "pending_apps", null, "am_mb", null);
      queue.getChildQueues().forEach(child -> queue(child, partitions));
    }
  }

  private void queue(FSQueue queue, Resource cluster) throws ReflectiveOperationException {
    Resource reserved = queue.getReservedResource();
    Resource used = Resources.add(queue.getResourceUsage(), reserved);
    row("queues", queue.getName(), "used_mb", mb(used), "used_vcores", used.getVirtualCores(),
        "reserved_mb", mb(reserved), "pending_mb", queue.getMetrics().getPendingMB(),
        "max_mb", Math.min(mb(queue.getMaxShare()), mb(cluster)), "fair_share_mb", mb(queue.getFairShare()));
    custom("queues", queue.getName(), "used_resources", queue.getResourceUsage());
    if (queue instanceof FSLeafQueue leaf) {
      Resource limit = (Resource) MethodUtils.invokeMethod(leaf, true, "computeMaxAMResource");
      row("queues", queue.getName(), "active_apps", leaf.getNumActiveApps(), "pending_apps", leaf.getNumPendingApps(),
          "am_mb", mb((Resource) MethodUtils.invokeMethod(leaf, true, "getAmResourceUsage")),
          "am_limit_mb", leaf.getMaxAMShare() == -1 ? null : mb(limit));
    } else {
      row("queues", queue.getName(), "active_apps", null, "pending_apps", null, "am_mb", null, "am_limit_mb", null);
    }
  }

  private void node(RMContext rm, RMNode node, SchedulerNode live) {
    Map<String, String> attributes = new TreeMap<>();
    rm.getNodeAttributesManager().getAttributesForNode(node.getHostName()).keySet().forEach(attribute ->
        attributes.put(attribute.getAttributeKey().getAttributePrefix() + "/"
            + attribute.getAttributeKey().getAttributeName(), attribute.getAttributeValue()));
    Resource used = live == null ? Resources.none() : live.getAllocatedResource();
    RMContainer reserved = live == null ? null : live.getReservedContainer();
    row("nodes", node.getNodeID(), "state", node.getState(), "memory_mb", mb(node.getTotalCapability()),
        "vcores", node.getTotalCapability().getVirtualCores(), "used_mb", mb(used), "used_vcores",
            used.getVirtualCores(),
        "reserved_mb", reserved == null ? 0 : mb(reserved.getReservedResource()),
        "partition", String.join(",", node.getNodeLabels()), "attributes", attributes);
    custom("nodes", node.getNodeID(), "resources", node.getTotalCapability());
    custom("nodes", node.getNodeID(), "used_resources", used);
  }

  private void app(RMApp app, SchedulerApplicationAttempt live) {
    ResourceUsage usage = live == null || live.isStopped() ? new ResourceUsage() : live.getAppAttemptResourceUsage();
    row("apps", app.getApplicationId(), "state", app.getState(), "user", app.getUser(), "queue", app.getQueue(),
        "final_status", app.getFinalApplicationStatus(), "allocated_mb", mb(usage.getAllUsed()),
        "reserved_mb", mb(usage.getAllReserved()),
        "pending_mb", mb(usage.getAllPending()));
  }

  private void attempt(RMAppAttempt attempt) {
    row("attempts", attempt.getAppAttemptId(), "state", attempt.getAppAttemptState(),
        "am_container", attempt.getMasterContainer() == null ? null : attempt.getMasterContainer().getId().toString());
  }

  private void container(RMContainer container, SchedulerNode node) {
    if (container.getAllocatedSchedulerKey().getContainerToUpdate() != null
        || container.getState() == RMContainerState.NEW) {
      return; // Hadoop's stand-in for a change of size, which shows in the real container and in the totals.
    }
    Resource size = container.getAllocatedResource();
    boolean dropped = container.getState() == RMContainerState.RESERVED
        && (node == null || !container.equals(node.getReservedContainer()));
    row("containers", container.getContainerId(), "state", dropped ? "UNRESERVED" : container.getState(),
        "node", container.getAllocatedNode().toString(), "memory_mb", mb(size), "vcores", size.getVirtualCores(),
        "exit_status", container.completed() ? container.getContainerExitStatus() : null);
    custom("containers", container.getContainerId(), "resources", size);
  }

  /** A column that exists only in a cluster with resource types beyond memory and vcores. */
  private void custom(String table, Object id, String column, Resource size) {
    if (ResourceUtils.getNumberOfKnownResourceTypes() > 2) {
      row(table, id, column, custom(size));
    }
  }

  static Map<String, Long> custom(Resource size) {
    Map<String, Long> amounts = new TreeMap<>();
    for (int i = 2; i < size.getResources().length; i++) {
      if (size.getResourceValue(size.getResources()[i].getName()) != 0) {
        amounts.put(size.getResources()[i].getName(), size.getResources()[i].getValue());
      }
    }
    return amounts;
  }

  private static long mb(Resource resource) {
    return resource.getMemorySize();
  }

  @SuppressWarnings("unchecked")
  private void row(String table, Object id, Object... columns) {
    Map<String, Object> known = reported.computeIfAbsent(table + id, key -> new HashMap<>());
    for (int i = 0; i < columns.length; i += 2) {
      String name = (String) columns[i];
      Object value = columns[i + 1] instanceof Number number ? (Object) number.longValue() : columns[i + 1];
      if (!known.containsKey(name) || !java.util.Objects.equals(known.get(name), value)) {
        known.put(name, value);
        Object row = changes.computeIfAbsent(table, key -> new TreeMap<>())
            .computeIfAbsent(id.toString(), key -> new LinkedHashMap<>());
        ((Map<String, Object>) row).put(name, value);
      }
    }
  }
}
