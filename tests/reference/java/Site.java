package reference;

import com.fasterxml.jackson.databind.JsonNode;
import java.io.IOException;
import java.io.Writer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.apache.hadoop.conf.Configuration;

/** The scratch folder: configuration files, state stores, and the hosts file that stands in for DNS. */
final class Site {
  private final Path folder;
  private final Map<String, String> properties = new LinkedHashMap<>();

  Site(Path folder) throws IOException {
    this.folder = folder;
    Files.writeString(folder.resolve("excludes"), "");
    for (String service : List.of("", "scheduler.", "resource-tracker.", "admin.", "webapp.")) {
      properties.put("yarn.resourcemanager." + service + "address", "127.0.0.1:0");
    }
    properties.put("yarn.scheduler.capacity.schedule-asynchronously.enable", "false");
    properties.put("yarn.scheduler.capacity.root.queues", "default");
    properties.put("yarn.scheduler.capacity.root.default.capacity", "100");
    properties.put("yarn.resourcemanager.nodes.exclude-path", folder + "/excludes");
    properties.put("yarn.resourcemanager.fs.state-store.uri", "file://" + folder + "/state");
    properties.put("yarn.node-labels.fs-store.root-dir", "file://" + folder + "/labels");
    properties.put("yarn.node-attribute.fs-store.root-dir", "file://" + folder + "/attributes");
    properties.put("net.topology.node.switch.mapping.impl", Manager.Racks.class.getName());
    properties.put("hadoop.security.group.mapping", "org.apache.hadoop.security.NullGroupsMapping");
    properties.put("yarn.dispatcher.cpu-monitor.samples-per-min", "0");
    properties.put("hadoop.http.temp.dir", folder + "/http");
  }

  /** Sets the given properties, removes those given as null, and rewrites the files that the RM reads. */
  void update(JsonNode changes) throws IOException {
    changes.fields().forEachRemaining(change ->
        properties.compute(change.getKey(), (key, old) -> change.getValue().isNull()
            ? null : change.getValue().asText()));
    Configuration yarn = new Configuration(false);
    Configuration capacity = new Configuration(false);
    properties.forEach((key, value) -> (key.startsWith("yarn.scheduler.capacity.") ? capacity : yarn).set(key, value));
    try (Writer site = Files.newBufferedWriter(folder.resolve("yarn-site.xml"));
        Writer scheduler = Files.newBufferedWriter(folder.resolve("capacity-scheduler.xml"))) {
      yarn.writeXml(site);
      capacity.writeXml(scheduler);
    }
  }

  void write(String name, String text) throws IOException {
    Files.writeString(folder.resolve(name), text);
  }

  void append(String name, String line) throws IOException {
    Files.writeString(folder.resolve(name), line + "\n", StandardOpenOption.APPEND);
  }
}
