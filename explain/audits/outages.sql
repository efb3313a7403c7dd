-- Each time that a node left service, when its host was back, and how many containers it took along.
-- A node's port may change when it restarts, so any node of the same host ends the outage.
WITH changes AS (
    SELECT e.seq, e.step, e.time, e.subject AS node, n.host, json_extract(e.data, '$.new') AS state,
           json_extract(e.data, '$.report') AS report
    FROM events AS e LEFT JOIN nodes AS n ON n.id = e.subject WHERE e.type = 'node.state'
    UNION ALL  -- Those that only polls saw.
    SELECT e.seq, e.step, t.time, t.subject, n.host, t.new_state, json_extract(e.data, '$.report')
    FROM nodes AS n JOIN inferred_transitions AS t ON t.subject = n.id JOIN events AS e ON e.seq = t.seq
    WHERE e.type = 'node.polled'
), spans AS (
    SELECT *, min(time) FILTER (WHERE state = 'RUNNING') OVER (PARTITION BY host ORDER BY step DESC) AS back,
           lead(time) OVER (PARTITION BY node ORDER BY step) AS next_change
    FROM changes
), lost AS (
    SELECT spans.seq, count(*) AS containers
    FROM containers AS c JOIN spans ON c.node = spans.node AND c.ended >= spans.time
        AND (next_change IS NULL OR c.ended < next_change)
    WHERE cause IN ('node-lost', 'node-unhealthy', 'node-decommissioned') GROUP BY spans.seq
)
SELECT time, node, state, back, round((julianday(back) - julianday(time)) * 86400, 3) AS down_s,
       coalesce(lost.containers, 0) AS containers_lost,
       coalesce(report, (SELECT json_extract(data, '$.report') FROM events WHERE subject = spans.node
            AND type = 'node.reported' AND step < spans.step AND spans.state = 'UNHEALTHY'
            ORDER BY step DESC LIMIT 1)) AS report,
       seq
FROM spans LEFT JOIN lost USING (seq) WHERE state != 'RUNNING' AND coalesce(back, '9') >= '0000-01-01' ORDER BY step
