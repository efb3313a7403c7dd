-- Partitions that were added or removed, and nodes that changed partition.
SELECT time, type AS change, CASE WHEN type = 'node.partitioned' THEN subject ELSE '' END AS node,
       CASE WHEN type = 'node.partitioned' THEN json_extract(data, '$.partition') ELSE subject END AS partition, seq
FROM events WHERE type IN ('partition.added', 'partition.removed', 'node.partitioned') AND time >= '0000-01-01'
ORDER BY step
