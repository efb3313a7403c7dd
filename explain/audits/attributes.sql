-- Changes to node attributes, one attribute a row.
SELECT e.time, e.subject AS host, json_extract(e.data, '$.action') AS action,
       coalesce(json_extract(item.value, '$.prefix'), json_extract(e.data, '$.prefix')) AS prefix,
       json_extract(item.value, '$.name') AS name,
       CASE WHEN item.value IS NULL THEN NULL ELSE coalesce(json_extract(item.value, '$.value'), '') END AS value, e.seq
FROM events AS e LEFT JOIN json_each(e.data, '$.attributes') AS item
WHERE e.type = 'attributes.changed' AND e.time >= '0000-01-01' ORDER BY e.step, prefix, name
