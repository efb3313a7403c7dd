-- Waits by queue: seconds from submission to the AM's container.
-- A wait counts however it ended: `gave_up` were killed or failed first, and `still_waiting` count to the end of the
-- log. Percentiles are by nearest rank. A wait that a restart or a gap hid the end of is not `measured`.
WITH outcomes AS (
    SELECT a.queue, submitted, am_granted, ended,
           CASE WHEN am_granted NOT NULL THEN 'granted'
                WHEN state = 'ACCEPTED' THEN 'waiting'
                WHEN state IN ('KILLED', 'FAILED') AND id IN (SELECT app FROM attempts)
                    AND id NOT IN (SELECT app FROM attempts WHERE am_container NOT NULL)
                    AND NOT EXISTS (SELECT 1 FROM transitions WHERE subject = a.id AND 'RUNNING' IN (old_state, new_state))
                THEN 'gave up' END AS outcome
    FROM apps AS a
), ends AS (
    SELECT *, CASE outcome WHEN 'granted' THEN am_granted WHEN 'gave up' THEN ended
                   WHEN 'waiting' THEN (SELECT strftime('%Y-%m-%d %H:%M:%f', max(epoch_ms) / 1000.0, 'unixepoch') FROM events)
              END AS until
    FROM outcomes
), waits AS (
    SELECT queue, outcome, round((julianday(until) - julianday(submitted)) * 86400, 3) AS wait_s FROM ends
    WHERE coalesce(until, ended, '9') >= '0000-01-01'
), ranked AS (
    SELECT *, cume_dist() OVER (PARTITION BY queue, wait_s IS NULL ORDER BY wait_s) AS rank FROM waits
)
SELECT queue, count(*) AS apps, count(wait_s) AS measured,
       min(CASE WHEN rank >= 0.5 THEN wait_s END) AS median_s, min(CASE WHEN rank >= 0.95 THEN wait_s END) AS p95_s,
       max(wait_s) AS longest_s, count(CASE WHEN outcome = 'waiting' THEN 1 END) AS still_waiting,
       count(CASE WHEN outcome = 'gave up' THEN 1 END) AS gave_up
FROM ranked GROUP BY queue ORDER BY still_waiting DESC, longest_s DESC, queue
