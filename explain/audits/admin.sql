-- Who moved, reprioritised, refreshed, relabelled, resized or decommissioned what, and from where.
-- The audit line has the user and the address, and other lines the values. They are paired when they are of the same
-- kind and close in time. An audit line that nothing is paired with changed nothing that the events show.
WITH said AS (
    SELECT seq, step, time, type, subject, data, cause, json_extract(data, '$.operation') AS operation FROM events
    WHERE type IN ('operation.done', 'app.moved', 'app.prioritized', 'app.polled', 'node.partitioned', 'node.resized',
                   'node.state', 'partition.added', 'partition.removed', 'attributes.changed',
                   'rm.launched', 'rm.started')
), items AS (
    SELECT seq, time, 1 AS is_audit_line, coalesce(subject, '') AS target, NULL AS old, NULL AS new, data, cause,
           CASE WHEN operation LIKE 'Move App%' THEN 'move' WHEN operation LIKE '%Priority' THEN 'reprioritise'
                WHEN operation = 'refreshQueues' OR operation LIKE '%SchedulerConf%' THEN 'refresh'
                WHEN operation = 'refreshNodes' THEN 'decommission' WHEN operation LIKE '%Label%' THEN 'relabel'
                WHEN operation IN ('updateNodeResource', 'refreshNodesResources') THEN 'resize'
                WHEN operation = 'mapAttributesToNodes' THEN 'attributes' ELSE operation END AS action
    FROM said WHERE type = 'operation.done'
    UNION ALL  -- A log places an application in its new queue just before it says that it moved.
    SELECT seq, time, 0, subject,
           (SELECT json_extract(data, '$.queue') FROM events WHERE subject = said.subject AND step < said.step
                AND type IN ('app.placed', 'app.moved', 'app.polled', 'app.restated')
                AND (type != 'app.placed' OR cause NOT NULL OR julianday(said.time) - julianday(time) > 0.5 / 86400)
                AND json_extract(data, '$.queue') NOT NULL ORDER BY step DESC LIMIT 1),
           json_extract(data, '$.queue'), data, cause, 'move'
    FROM said WHERE type = 'app.moved'
        OR type = 'app.polled' AND json_extract(data, '$.partial') AND json_extract(data, '$.queue') NOT NULL
    UNION ALL
    SELECT seq, time, 0, subject,
           (SELECT json_extract(data, '$.priority') FROM events WHERE subject = said.subject AND step < said.step
                AND type IN ('app.submitted', 'app.prioritized', 'app.polled', 'app.restated')
                AND json_extract(data, '$.priority') NOT NULL ORDER BY step DESC LIMIT 1),
           json_extract(data, '$.priority'), data, cause, 'reprioritise'
    FROM said WHERE type = 'app.prioritized'
        OR type = 'app.polled' AND json_extract(data, '$.partial') AND json_extract(data, '$.priority') NOT NULL
    UNION ALL  -- The first sight of the queues is no change, nor that of what an RM prints only as it starts.
    SELECT seq, time, 0, name, old, new, '{}', (SELECT cause FROM events WHERE seq = change.seq), 'refresh'
    FROM setting_changes AS change WHERE old NOT NULL OR (name GLOB 'yarn.scheduler.capacity.root.*' OR (
        SELECT type FROM said WHERE type GLOB 'rm.*' AND time <= change.time ORDER BY step DESC LIMIT 1
    ) IS NOT 'rm.launched') AND time > (
        SELECT strftime('%Y-%m-%d %H:%M:%f', min(time), '+5 seconds') FROM setting_changes
        WHERE name GLOB 'yarn.scheduler.capacity.root.*' OR name GLOB 'allocations.*')
    UNION ALL
    SELECT seq, time, 0, subject, lag(json_extract(data, '$.partition')) OVER (PARTITION BY subject ORDER BY time, seq),
           json_extract(data, '$.partition'), data, cause, 'relabel'
    FROM said WHERE type = 'node.partitioned'
    UNION ALL
    SELECT seq, time, 0, subject, NULL, substr(type, 11), data, cause, 'relabel' FROM said WHERE type LIKE 'partition.%'
    UNION ALL
    SELECT seq, time, 0, subject, json_extract(data, '$.old'), json_extract(data, '$.new'), data, cause, 'decommission'
    FROM said WHERE type = 'node.state' AND (json_extract(data, '$.new') = 'DECOMMISSIONING'
        OR json_extract(data, '$.new') = 'DECOMMISSIONED' AND json_extract(data, '$.old') NOT IN ('DECOMMISSIONING', 'NEW')
        OR json_extract(data, '$.new') = 'RUNNING' AND json_extract(data, '$.old') = 'DECOMMISSIONING')
    UNION ALL  -- Those that only polls saw.
    SELECT seq, time, 0, subject, old_state, new_state, '{}', NULL, 'decommission' FROM inferred_transitions
    WHERE new_state LIKE 'DECOMMISSION%' AND old_state IN ('RUNNING', 'UNHEALTHY')
    UNION ALL
    SELECT seq, time, 0, subject,
           coalesce(json_extract(data, '$.old_mb'), (SELECT json_extract(data, '$.memory_mb') FROM events
               WHERE subject = said.subject AND seq < said.seq AND type IN ('node.registered', 'node.resized')
               ORDER BY step DESC LIMIT 1)) || ' MB',
           json_extract(data, '$.memory_mb') || ' MB', data, cause, 'resize'
    FROM said WHERE type = 'node.resized' AND (json_extract(data, '$.old_mb') NOT NULL
        OR (SELECT type FROM events WHERE seq = said.cause) = 'node.resize')
    UNION ALL
    SELECT seq, time, 0, subject, NULL, json_extract(data, '$.action') || coalesce(' ' || (
               SELECT group_concat(json_extract(value, '$.name') || '=' || coalesce(json_extract(value, '$.value'), ''))
               FROM json_each(data, '$.attributes')), ''), data, cause, 'attributes'
    FROM said WHERE type = 'attributes.changed'
        AND (cause IS NULL OR (SELECT type FROM events WHERE seq = said.cause) LIKE 'attributes.%')
), changes AS (
    -- A line may name a queue without its path.
    SELECT *, julianday(time) * 86400 AS second, CASE WHEN target GLOB 'application_*' THEN target END AS app,
           CASE WHEN action IN ('resize', 'attributes') THEN 0.5 ELSE 10 END AS within_s
    FROM items
    WHERE is_audit_line OR action NOT IN ('move', 'reprioritise') OR old IS NULL
        OR (SELECT type FROM events WHERE seq = items.seq) = 'app.moved' OR NOT (
        old = new OR substr(old, -length(new) - 1) = '.' || new OR substr(new, -length(old) - 1) = '.' || old)
), paired AS (
    SELECT *, coalesce(min(CASE WHEN is_audit_line THEN printf('%.3f %d', second, seq) END) OVER later, '0 0') AS next,
           coalesce(max(CASE WHEN is_audit_line THEN printf('%.3f %d', second, seq) END) OVER earlier, '0 0') AS last
    FROM changes
    WINDOW later AS (PARTITION BY action, app ORDER BY time DESC, seq DESC),
           earlier AS (PARTITION BY action, app ORDER BY time, seq)
), nearest AS (
    SELECT *, CASE WHEN abs(next - second) <= min(abs(last - second), within_s) THEN 0 + substr(next, instr(next, ' '))
                   WHEN abs(last - second) <= within_s THEN 0 + substr(last, instr(last, ' ')) END AS audit_seq
    FROM paired
), listed AS (
    SELECT *, (SELECT data FROM events WHERE seq = audit_seq) AS audited,
           count(*) OVER (PARTITION BY audit_seq) AS together
    FROM nearest
)
SELECT time, action, target, old AS old_value, new AS new_value,
       coalesce(json_extract(data, '$.by'), json_extract(audited, '$.user'), json_extract(data, '$.user')) AS user,
       json_extract(audited, '$.address') AS address, seq
FROM listed
WHERE time >= '0000-01-01' AND CASE WHEN is_audit_line THEN together = 1
    -- The RM itself shrinks a node that it decommissions, nodes report attributes, and each submission has a priority.
    WHEN action IN ('resize', 'attributes') THEN coalesce(audit_seq, cause) NOT NULL
    WHEN action = 'reprioritise' THEN coalesce(audit_seq, old) NOT NULL ELSE 1 END
ORDER BY time, seq, target
