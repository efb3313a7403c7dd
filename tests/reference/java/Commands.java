package reference;

import static reference.Json.*;

import com.fasterxml.jackson.databind.JsonNode;
import java.net.URI;
import java.nio.ByteBuffer;
import java.security.PrivilegedExceptionAction;
import java.util.*;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.hadoop.yarn.api.protocolrecords.*;
import org.apache.hadoop.yarn.api.records.*;
import org.apache.hadoop.yarn.server.api.protocolrecords.*;
import org.apache.hadoop.yarn.server.resourcemanager.rmcontainer.*;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.*;

/** Turns each scenario command into the call that a NodeManager, an AM, a client or an admin would make. */
final class Commands {
  private final Site site;
  private final Cluster cluster = new Cluster();
  private final NodeManagers nodes;
  private final Masters masters = new Masters(cluster);

  Commands(Site site) {
    this.site = site;
    nodes = new NodeManagers(cluster, site);
  }

  Object run(JsonNode c) throws Exception {
    Map<String, Object> reply = new LinkedHashMap<>();
    switch (c.path("op").asText()) {
      case "start" -> start(c);
      case "wait" -> { }
      case "rm.restart" -> cluster.restart();
      case "node.register" -> nodes.register(c, reply);
      case "node.heartbeat" -> nodes.heartbeat(c, reply);
      case "node.unregister" -> cluster.rm.getResourceTrackerService().unRegisterNodeManager(
          UnRegisterNodeManagerRequest.newInstance(nodeId(c)));
      case "node.resize" -> cluster.admin().updateNodeResource(UpdateNodeResourceRequest.newInstance(
          Map.of(nodeId(c), ResourceOption.newInstance(size(c), -1))));
      case "node.decommission" -> {
        site.append("excludes", nodeId(c).getHost());
        cluster.admin().refreshNodes(RefreshNodesRequest.newInstance(
            c.path("graceful").asBoolean() ? DecommissionType.GRACEFUL : DecommissionType.NORMAL, -1));
      }
      case "app.submit" -> reply.put("app", submit(c).toString());
      case "app.kill" -> as(c.path("user").asText("yarn"), () -> cluster.client().forceKillApplication(
          KillApplicationRequest.newInstance(cluster.appId(c))));
      case "app.move" -> as(c.path("user").asText("yarn"), () -> cluster.client().moveApplicationAcrossQueues(
          MoveApplicationAcrossQueuesRequest.newInstance(cluster.appId(c), c.get("queue").asText())));
      case "app.priority" -> as(c.path("user").asText("yarn"), () -> cluster.client().updateApplicationPriority(
          UpdateApplicationPriorityRequest.newInstance(cluster.appId(c),
              Priority.newInstance(c.get("priority").asInt()))));
      case "am.launch" -> masters.launch(c);
      case "am.register" -> masters.register(c);
      case "am.allocate" -> masters.allocate(c, reply);
      case "am.finish" -> masters.finish(c);
      case "container.kill" -> {
        ContainerId id = cluster.containerId(c.get("container"));
        cluster.scheduler().completedContainer(cluster.scheduler().getRMContainer(id),
            SchedulerUtils.createKilledContainerStatus(id, c.path("diagnostics").asText("Killed")),
                RMContainerEventType.KILL);
      }
      case "queues.refresh" -> {
        configure(c);
        cluster.admin().refreshQueues(RefreshQueuesRequest.newInstance());
      }
      case "partitions.add" -> cluster.admin().addToClusterNodeLabels(AddToClusterNodeLabelsRequest.newInstance(
          List.of(NodeLabel.newInstance(c.get("partition").asText(), c.path("exclusive").asBoolean(true)))));
      case "node.partition" -> {
        String partition = c.get("partition").asText();
        cluster.admin().replaceLabelsOnNode(ReplaceLabelsOnNodeRequest.newInstance(
            Map.of(nodeId(c), partition.isEmpty() ? Set.of() : Set.of(partition))));
      }
      case "attributes.add", "attributes.replace", "attributes.remove" -> cluster.admin().mapAttributesToNodes(
          NodesToAttributesMappingRequest.newInstance(
              AttributeMappingOperationType.valueOf(c.get("op").asText().substring(11).toUpperCase()),
              List.of(NodeToAttributes.newInstance(c.get("host").asText(),
                  attributes(c.get("attributes"), NodeAttribute.PREFIX_CENTRALIZED))), false));
      case "attributes.list" -> reply.put("attributes", cluster.client().getClusterNodeAttributes(
          GetClusterNodeAttributesRequest.newInstance()).getNodeAttributes().stream()
          .map(info -> info.getAttributeKey().getAttributePrefix() + "/" + info.getAttributeKey().getAttributeName()
              + ":" + info.getAttributeType()).sorted().toList());
      case "master" -> put(reply, "granted", cluster.attempt(c).getMasterContainer() == null ? null : true);
      case "truth" -> reply.putAll(cluster.truth.changes(cluster.rm.getRMContext()));
      case "shares" -> reply.putAll(Truth.shares(cluster.rm.getRMContext()));
      case "rest" -> {
        var call = URI.create("http://127.0.0.1:" + cluster.rm.restPort() + c.get("path").asText())
            .toURL().openConnection();
        call.setRequestProperty("Accept", "application/json");
        return Main.JSON.readTree(call.getInputStream());
      }
      default -> throw new IllegalArgumentException("unknown op " + c.get("op"));
    }
    return reply;
  }

  private void start(JsonNode c) throws Exception {
    configure(c);
    cluster.serveRest = c.path("rest").asBoolean();
    cluster.boot();
  }

  private void configure(JsonNode c) throws Exception {
    site.update(c.path("conf"));
    if (c.has("fair_allocations")) {
      site.write("fair-scheduler.xml", c.get("fair_allocations").asText());
    }
  }

  private ApplicationId submit(JsonNode c) throws Exception {
    return as(c.get("user").asText(), () -> {
      ApplicationId id = cluster.client().getNewApplication(GetNewApplicationRequest.newInstance()).getApplicationId();
      cluster.apps.put(c.get("app").asText(), id);
      ApplicationSubmissionContext app = ApplicationSubmissionContext.newInstance(id, c.get("app").asText(),
          c.path("queue").asText("default"), Priority.newInstance(c.path("priority").asInt()),
          ContainerLaunchContext.newInstance(Map.of(), new HashMap<>(), List.of(), Map.<String, ByteBuffer>of(), null,
              Map.of()),
          c.path("unmanaged").asBoolean(), true, c.path("max_attempts").asInt(), size(c),
              c.path("type").asText("YARN"));
      app.setNodeLabelExpression(c.path("partition").textValue());
      cluster.client().submitApplication(SubmitApplicationRequest.newInstance(app));
      return id;
    });
  }

  private static <T> T as(String user, PrivilegedExceptionAction<T> call) throws Exception {
    return UserGroupInformation.createRemoteUser(user).doAs(call);
  }

}
