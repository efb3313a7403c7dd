-- Memory-hours and vcore-hours by user and queue, in plain SQL. `clew usage` is more exact.
-- A container counts from its grant to its end, to the restart that lost it, or to the end of the log. A change of size
-- that lasted counts from its request. A moved application counts in its last queue. Where the RM's own total is
-- higher and the events lack something, that total counts, provided that the application began within the window.
-- The remaining `unmeasured` containers lack a start or a size, or were last seen before a gap, and are not in the sums.
WITH forgotten AS (
    SELECT subject, max(time) AS time FROM inferred_transitions WHERE new_state = 'FORGOTTEN' GROUP BY subject
), growth AS (
    SELECT container,
           sum((new_mb - old_mb) * (julianday(requested) - julianday(max(started, '0000-01-01')))) AS mb_days,
           sum((new_vcores - old_vcores) * (julianday(requested) - julianday(max(started, '0000-01-01')))) AS vcore_days
    FROM resizes JOIN containers ON id = container
    WHERE outcome IN ('applied', 'confirmed', 'expired') AND requested >= '0000-01-01' GROUP BY container
), lives AS (
    SELECT c.app, c.memory_mb, c.vcores, coalesce(g.mb_days, 0) AS mb_days, coalesce(g.vcore_days, 0) AS vcore_days,
           coalesce(julianday(c.ended), julianday(CASE WHEN c.state = 'FORGOTTEN' THEN f.time END),
                    CASE WHEN c.state NOT NULL THEN (SELECT julianday(max(epoch_ms) / 1000.0, 'unixepoch') FROM events) END
           ) - julianday(max(c.started, '0000-01-01')) AS days
    FROM containers AS c LEFT JOIN forgotten AS f ON f.subject = c.id LEFT JOIN growth AS g ON g.container = c.id
    WHERE coalesce(c.ended, CASE WHEN c.state = 'FORGOTTEN' THEN f.time END, '9') >= '0000-01-01'
        AND (c.started IS NOT NULL OR NOT EXISTS (
            SELECT 1 FROM events WHERE subject = c.id AND json_extract(data, '$.new') = 'RESERVED'))
), by_app AS (
    SELECT app, count(*) AS containers, count(*) - count(memory_mb * days) AS unmeasured,
           sum(memory_mb * days - mb_days) AS mb_days, sum(vcores * days - vcore_days) AS vcore_days
    FROM lives GROUP BY app
), stated AS (
    SELECT a.user, a.queue, by_app.*,
           (SELECT data FROM events WHERE subject = a.id AND type IN ('app.summarized', 'app.polled')
                AND coalesce(a.submitted, '0001') >= '0000-01-01' AND NOT EXISTS (
                    SELECT 1 FROM resizes WHERE container IN (SELECT id FROM containers WHERE app = a.id))
                AND json_extract(data, '$.memory_seconds') / 86400.0 > 1.01 * coalesce(by_app.mb_days, 0)
            ORDER BY json_extract(data, '$.memory_seconds') DESC LIMIT 1) AS total
    FROM apps AS a LEFT JOIN by_app ON by_app.app = a.id
)
SELECT user, queue, count(*) AS apps, coalesce(sum(containers), 0) AS containers,
       round(sum(coalesce(json_extract(total, '$.memory_seconds') / 86400.0, mb_days)) * 24 / 1024, 3) AS memory_gb_hours,
       round(sum(coalesce(json_extract(total, '$.vcore_seconds') / 86400.0, vcore_days)) * 24, 3) AS vcore_hours,
       sum(CASE WHEN total IS NULL THEN unmeasured ELSE 0 END) AS unmeasured
FROM stated WHERE app NOT NULL OR total NOT NULL
GROUP BY user, queue ORDER BY memory_gb_hours DESC, user, queue
