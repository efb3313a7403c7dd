-- Memory-hours and vcore-hours by user and queue.
-- A container counts from its grant to its end, to the restart that lost it, or to the end of the log. A change of size
-- that lasted counts from its request. A moved application counts in its last queue. `unmeasured` containers lack a
-- start or a size in the log, or were last seen before a gap, and are not in the sums.
WITH forgotten AS (
    SELECT subject, max(time) AS time FROM inferred_transitions WHERE new_state = 'FORGOTTEN' GROUP BY subject
), growth AS (
    SELECT container,
           sum((new_mb - old_mb) * (julianday(requested) - julianday(started))) AS mb_days,
           sum((new_vcores - old_vcores) * (julianday(requested) - julianday(started))) AS vcore_days
    FROM resizes JOIN containers ON id = container WHERE outcome IN ('applied', 'confirmed', 'expired') GROUP BY container
), lives AS (
    SELECT c.app, c.memory_mb, c.vcores, coalesce(g.mb_days, 0) AS mb_days, coalesce(g.vcore_days, 0) AS vcore_days,
           coalesce(julianday(c.ended), julianday(CASE WHEN c.state = 'FORGOTTEN' THEN f.time END),
                    CASE WHEN c.state NOT NULL THEN (SELECT julianday(max(epoch_ms) / 1000.0, 'unixepoch') FROM events) END
           ) - julianday(c.started) AS days
    FROM containers AS c LEFT JOIN forgotten AS f ON f.subject = c.id LEFT JOIN growth AS g ON g.container = c.id
    WHERE c.started IS NOT NULL OR NOT EXISTS (
        SELECT 1 FROM events WHERE subject = c.id AND json_extract(data, '$.new') = 'RESERVED')
), by_app AS (
    SELECT app, count(*) AS containers, count(*) - count(memory_mb * days) AS unmeasured,
           sum(memory_mb * days - mb_days) AS mb_days, sum(vcores * days - vcore_days) AS vcore_days
    FROM lives GROUP BY app
)
SELECT a.user, a.queue, count(*) AS apps, sum(containers) AS containers,
       round(sum(mb_days) * 24 / 1024, 3) AS memory_gb_hours, round(sum(vcore_days) * 24, 3) AS vcore_hours,
       sum(unmeasured) AS unmeasured
FROM by_app LEFT JOIN apps AS a ON a.id = by_app.app
GROUP BY a.user, a.queue ORDER BY memory_gb_hours DESC, a.user, a.queue
