-- Containers that were never started, and increases that were never confirmed.
SELECT e.time, e.subject AS container, CASE WHEN json_extract(e.data, '$.increase') THEN 'increase' ELSE 'launch' END AS token,
       json_extract(e.data, '$.timeout_s') AS timeout_s, c.node, a.user, a.queue, e.seq
FROM events AS e LEFT JOIN containers AS c ON c.id = e.subject LEFT JOIN apps AS a ON a.id = c.app
WHERE e.type = 'token.expired' AND e.time >= '0000-01-01' ORDER BY e.step
