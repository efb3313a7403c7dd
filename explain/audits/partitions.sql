-- Partitions that were added or removed, and nodes that changed partition.
SELECT time, type AS change, iif(type = 'node.partitioned', subject, '') AS node,
       iif(type = 'node.partitioned', json_extract(data, '$.partition'), subject) AS partition, seq
FROM events WHERE type IN ('partition.added', 'partition.removed', 'node.partitioned') ORDER BY step
