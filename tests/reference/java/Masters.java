package reference;

import static reference.Json.*;

import com.fasterxml.jackson.databind.JsonNode;
import java.security.PrivilegedExceptionAction;
import java.util.*;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.hadoop.yarn.api.protocolrecords.*;
import org.apache.hadoop.yarn.api.records.*;
import org.apache.hadoop.yarn.security.AMRMTokenIdentifier;
import org.apache.hadoop.yarn.server.api.records.*;
import org.apache.hadoop.yarn.server.resourcemanager.amlauncher.AMLauncherEventType;
import org.apache.hadoop.yarn.server.resourcemanager.rmapp.attempt.RMAppAttempt;
import org.apache.hadoop.yarn.server.resourcemanager.rmcontainer.*;

/** Every ApplicationMaster of a scenario. */
final class Masters {
  private final Cluster cluster;
  private final Map<ApplicationAttemptId, Integer> responseIds = new HashMap<>();

  Masters(Cluster cluster) {
    this.cluster = cluster;
  }

  void launch(JsonNode c) {
    RMAppAttempt attempt = cluster.attempt(c);
    if (attempt.getMasterContainer() != null) {
      ContainerId own = attempt.getMasterContainer().getId();
      cluster.granted.put(own, cluster.launchRecord(own));
    }
    cluster.rm.launcher(attempt, AMLauncherEventType.LAUNCH, c.path("error").textValue()).run();
  }

  void register(JsonNode c) throws Exception {
    asMaster(c, () -> cluster.rm.getApplicationMasterService().registerApplicationMaster(
        RegisterApplicationMasterRequest.newInstance("", 0, "")));
    responseIds.put(cluster.attempt(c).getAppAttemptId(), 0);
  }

  void finish(JsonNode c) throws Exception {
    asMaster(c, () -> cluster.rm.getApplicationMasterService().finishApplicationMaster(
        FinishApplicationMasterRequest.newInstance(FinalApplicationStatus.valueOf(c.path("status").asText("SUCCEEDED")),
            c.path("diagnostics").asText(""), "")));
  }

  void allocate(JsonNode c, Map<String, Object> reply) throws Exception {
    ApplicationAttemptId id = cluster.attempt(c).getAppAttemptId();
    AllocateRequest request = AllocateRequest.newBuilder().responseId(responseIds.getOrDefault(id, 0))
        .askList(each(c.path("ask"), ask ->
            ResourceRequest.newInstance(Priority.newInstance(ask.path("priority").asInt(1)),
            ask.path("location").asText("*"), size(ask), ask.get("count").asInt(), ask.path("relax").asBoolean(true),
            ask.path("partition").textValue())))
        .releaseList(each(c.path("release"), cluster::containerId))
        .updateRequests(each(c.path("resize"), this::resizeRequest))
        .resourceBlacklistRequest(ResourceBlacklistRequest.newInstance(
            each(c.path("blacklist"), JsonNode::asText), each(c.path("unblacklist"), JsonNode::asText)))
        .build();
    AllocateResponse response = asMaster(c, () -> cluster.rm.getApplicationMasterService().allocate(request));
    responseIds.put(id, response.getResponseId());
    response.getAllocatedContainers().forEach(container ->
        cluster.granted.put(container.getId(), cluster.launchRecord(container.getId())));
    put(reply, "allocated", byContainer(response.getAllocatedContainers().stream().map(container -> describe(container,
        "node", container.getNodeId().toString(), "priority", container.getPriority().getPriority())).toList()));
    put(reply, "completed", byContainer(response.getCompletedContainersStatuses().stream().map(status ->
        row("container", status.getContainerId().toString(), "exit_status", status.getExitStatus())).toList()));
    put(reply, "resized", byContainer(response.getUpdatedContainers().stream().map(update ->
        describe(update.getContainer(), "version", update.getContainer().getVersion())).toList()));
    put(reply, "resize_errors", byContainer(response.getUpdateErrors().stream().map(error -> row("container",
        error.getUpdateContainerRequest().getContainerId().toString(), "reason", error.getReason())).toList()));
    PreemptionMessage warning = response.getPreemptionMessage();
    if (warning != null) { // The CapacityScheduler's contract is negotiable, and the FairScheduler's strict.
      put(reply, "preempt", sorted(warning.getContract() != null ? warning.getContract().getContainers()
          : warning.getStrictContract().getContainers(), victim -> victim.getId().toString()));
    }
    reply.put("headroom_mb", response.getAvailableResources().getMemorySize());
  }

  private UpdateContainerRequest resizeRequest(JsonNode resize) {
    ContainerId id = cluster.containerId(resize.get("container"));
    RMContainer live = cluster.scheduler().getRMContainer(id);
    Resource target = size(resize);
    boolean shrinks = live != null && target.getMemorySize() <= live.getAllocatedResource().getMemorySize()
        && target.getVirtualCores() <= live.getAllocatedResource().getVirtualCores();
    String type = resize.path("type").asText(shrinks ? "decrease" : "increase");
    return UpdateContainerRequest.newInstance(resize.path("version").asInt(live == null
        ? 0 : live.getContainer().getVersion()),
        id, ContainerUpdateType.valueOf(type.toUpperCase() + "_RESOURCE"), target, null);
  }

  private <T> T asMaster(JsonNode c, PrivilegedExceptionAction<T> call) throws Exception {
    ApplicationAttemptId id = cluster.attempt(c).getAppAttemptId();
    UserGroupInformation master = UserGroupInformation.createRemoteUser(id.toString());
    int key = cluster.rm.getRMContext().getAMRMTokenSecretManager().getMasterKey().getMasterKey().getKeyId();
    master.addTokenIdentifier(new AMRMTokenIdentifier(id, key));
    return master.doAs(call);
  }
}
