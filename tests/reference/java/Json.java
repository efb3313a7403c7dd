package reference;

import com.fasterxml.jackson.databind.JsonNode;
import java.util.*;
import java.util.function.Function;
import org.apache.hadoop.yarn.api.records.*;

/** Between a scenario's JSON and Hadoop's records. */
final class Json {
  static NodeId nodeId(JsonNode c) {
    return NodeId.fromString(c.get("node").asText());
  }

  static Resource size(JsonNode c) {
    Resource size = Resource.newInstance(c.path("memory_mb").asLong(1024), c.path("vcores").asInt(1));
    c.path("resources").fields().forEachRemaining(one -> size.setResourceValue(one.getKey(), one.getValue().asLong()));
    return size;
  }

  static List<NodeAttribute> attributes(JsonNode values, String prefix) {
    List<NodeAttribute> all = new ArrayList<>();
    values.fields().forEachRemaining(entry -> {
      String[] key = entry.getKey().contains("/") ? entry.getKey().split("/", 2) : new String[] {prefix,
          entry.getKey()};
      all.add(NodeAttribute.newInstance(key[0], key[1], NodeAttributeType.STRING, entry.getValue().asText()));
    });
    return all;
  }

  static Map<String, Object> describe(Container container, Object... more) {
    Map<String, Object> row = row("container", container.getId().toString(), "memory_mb",
        container.getResource().getMemorySize(), "vcores", container.getResource().getVirtualCores());
    if (!Truth.custom(container.getResource()).isEmpty()) {
      row.put("resources", Truth.custom(container.getResource()));
    }
    row.putAll(row(more));
    return row;
  }

  static Map<String, Object> row(Object... columns) {
    Map<String, Object> row = new LinkedHashMap<>();
    for (int i = 0; i < columns.length; i += 2) {
      row.put((String) columns[i], columns[i + 1]);
    }
    return row;
  }

  static <T> List<T> each(JsonNode array, Function<JsonNode, T> convert) {
    List<T> all = new ArrayList<>();
    array.forEach(item -> all.add(convert.apply(item)));
    return all;
  }

  static <T> List<String> sorted(Collection<T> items, Function<T, String> name) {
    return items == null ? List.of() : items.stream().map(name).sorted().toList();
  }

  static List<Map<String, Object>> byContainer(List<Map<String, Object>> rows) {
    return rows.stream().sorted(Comparator.comparing(row -> (String) row.get("container"))).toList();
  }

  static void put(Map<String, Object> reply, String key, Object value) {
    if (value != null && !List.of().equals(value)) {
      reply.put(key, value);
    }
  }
}
