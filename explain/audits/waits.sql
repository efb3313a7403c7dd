-- Waits by queue: seconds from submission to the AM's container.
-- Percentiles are by nearest rank, over the applications that got one. `still_waiting` have not.
WITH waits AS (
    SELECT queue, state, am_granted, round((julianday(am_granted) - julianday(submitted)) * 86400, 3) AS wait_s FROM apps
), ranked AS (
    SELECT *, cume_dist() OVER (PARTITION BY queue, wait_s IS NULL ORDER BY wait_s) AS rank FROM waits
)
SELECT queue, count(*) AS apps, count(wait_s) AS measured,
       min(CASE WHEN rank >= 0.5 THEN wait_s END) AS median_s, min(CASE WHEN rank >= 0.95 THEN wait_s END) AS p95_s,
       max(wait_s) AS longest_s, count(CASE WHEN state = 'ACCEPTED' AND am_granted IS NULL THEN 1 END) AS still_waiting
FROM ranked GROUP BY queue ORDER BY still_waiting DESC, longest_s DESC, queue
