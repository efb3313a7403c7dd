-- Changes of settings: each property's first known value, and every later one that differs.
-- A log prints a queue's settings under the queue's name, and prints them all again at each start and refresh.
WITH stated AS (
    SELECT e.seq, e.step, e.time, coalesce(e.subject || '.', '') || setting.key AS name, setting.value
    FROM events AS e, json_each(e.data, iif(e.type = 'settings.changed', '$.changes', '$.settings')) AS setting
    WHERE e.type IN ('settings.changed', 'queue.described')
), compared AS (
    SELECT *, lag(value) OVER earlier AS old_value, row_number() OVER earlier = 1 AS is_first
    FROM stated WINDOW earlier AS (PARTITION BY name ORDER BY step)
)
SELECT time, iif(is_first, 'first seen', iif(value IS NULL, 'removed', 'changed')) AS change, name, old_value,
       value AS new_value, seq
FROM compared WHERE is_first OR value IS NOT old_value ORDER BY step, name
