-- Each time that a node left service, when its host was back, and how many containers it took along.
-- A node's port may change when it restarts, so any node of the same host ends the outage.
WITH changes AS MATERIALIZED (
    SELECT e.seq, e.step, e.time, e.subject AS node, n.host, json_extract(e.data, '$.new') AS state,
           json_extract(e.data, '$.report') AS report
    FROM events AS e LEFT JOIN nodes AS n ON n.id = e.subject WHERE e.type = 'node.state'
), spans AS (
    SELECT *, min(time) FILTER (WHERE state = 'RUNNING') OVER (PARTITION BY host ORDER BY step DESC) AS back,
           lead(time) OVER (PARTITION BY node ORDER BY step) AS next_change
    FROM changes
), victims AS MATERIALIZED (
    SELECT node, ended FROM containers WHERE cause IN ('node-lost', 'node-unhealthy', 'node-decommissioned')
)
SELECT time, node, state, back, round((julianday(back) - julianday(time)) * 86400, 3) AS down_s,
       (SELECT count(*) FROM victims AS v WHERE v.node = spans.node AND v.ended >= spans.time
            AND (next_change IS NULL OR v.ended < next_change)) AS containers_lost,
       coalesce(report, (SELECT json_extract(data, '$.report') FROM events WHERE subject = spans.node
            AND type = 'node.reported' AND step < spans.step AND spans.state = 'UNHEALTHY'
            ORDER BY step DESC LIMIT 1)) AS report,
       seq
FROM spans WHERE state != 'RUNNING' ORDER BY step
