package reference;

import static reference.Json.*;

import com.fasterxml.jackson.databind.JsonNode;
import java.util.*;
import org.apache.hadoop.yarn.api.records.*;
import org.apache.hadoop.yarn.server.api.protocolrecords.*;
import org.apache.hadoop.yarn.server.api.records.*;

/** Every NodeManager of a scenario. */
final class NodeManagers {
  /** What a NodeManager remembers between heartbeats. */
  private static final class Node {
    int responseId;
    MasterKey containerKey;
    MasterKey tokenKey;
    final Map<ContainerId, NMContainerStatus> running = new TreeMap<>();
  }

  private final Cluster cluster;
  private final Site site;
  private final Map<NodeId, Node> nodes = new HashMap<>();
  private final Set<String> hosts = new HashSet<>();

  NodeManagers(Cluster cluster, Site site) {
    this.cluster = cluster;
    this.site = site;
  }

  void register(JsonNode c, Map<String, Object> reply) throws Exception {
    NodeId id = nodeId(c);
    if (hosts.add(id.getHost())) {
      site.append("hosts", "127.0.0.1 " + id.getHost());
    }
    Manager.Racks.BY_HOST.put(id.getHost(), c.path("rack").asText("/default-rack"));
    Node node = nodes.computeIfAbsent(id, key -> new Node());
    if (!c.path("keep_containers").asBoolean()) {
      node.running.clear();
    }
    List<ApplicationId> running = node.running.keySet().stream()
        .map(container -> container.getApplicationAttemptId().getApplicationId()).distinct().toList();
    RegisterNodeManagerResponse response = cluster.rm.getResourceTrackerService().registerNodeManager(
        RegisterNodeManagerRequest.newInstance(id, 8042, size(c), "3.5.0", new ArrayList<>(node.running.values()),
            running));
    node.responseId = 0;
    node.containerKey = response.getContainerTokenMasterKey();
    node.tokenKey = response.getNMTokenMasterKey();
    put(reply, "action", response.getNodeAction() == NodeAction.NORMAL ? null : response.getNodeAction());
  }

  void heartbeat(JsonNode c, Map<String, Object> reply) throws Exception {
    NodeId id = nodeId(c);
    Node node = nodes.computeIfAbsent(id, key -> new Node());
    for (ContainerId started : each(c.path("started"), cluster::containerId)) {
      node.running.put(started, cluster.launchRecord(started));
    }
    List<ContainerStatus> statuses = each(c.path("completed"), done -> ContainerStatus.newInstance(
        cluster.containerId(done.get("container")), ContainerState.COMPLETE, done.path("diagnostics").asText(""),
        done.path("exit_status").asInt()));
    statuses.forEach(status -> node.running.remove(status.getContainerId()));
    List<Container> increased = each(c.path("increased"), grown -> Container.newInstance(
        cluster.containerId(grown.get("container")), id, "", size(grown), Priority.UNDEFINED, null));
    increased.forEach(grown -> resized(node, grown));
    node.running.keySet().forEach(live ->
        statuses.add(ContainerStatus.newInstance(live, ContainerState.RUNNING, "", -1000)));
    NodeStatus status = NodeStatus.newInstance(id, node.responseId, statuses, List.of(),
        NodeHealthStatus.newInstance(!c.has("unhealthy"), c.path("unhealthy").asText(""), Timeline.currentTimeMillis()),
        ResourceUtilization.newInstance(0, 0, 0), ResourceUtilization.newInstance(0, 0, 0), increased);
    NodeHeartbeatResponse response = cluster.rm.getResourceTrackerService().nodeHeartbeat(
        NodeHeartbeatRequest.newInstance(
        status, node.containerKey, node.tokenKey, null,
        c.has("attributes") ? new HashSet<>(attributes(c.get("attributes"), NodeAttribute.PREFIX_DISTRIBUTED)) : null,
            null));
    node.responseId = response.getResponseId();
    response.getContainersToUpdate().forEach(update -> resized(node, update));
    put(reply, "action", response.getNodeAction() == NodeAction.NORMAL ? null : response.getNodeAction());
    put(reply, "stop", sorted(response.getContainersToCleanup(), ContainerId::toString));
    put(reply, "resize", byContainer(response.getContainersToUpdate().stream().map(Json::describe).toList()));
  }

  private static void resized(Node node, Container container) {
    if (node.running.containsKey(container.getId())) {
      node.running.get(container.getId()).setAllocatedResource(container.getResource());
    }
  }
}
