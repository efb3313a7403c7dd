-- Operations that the RM refused: audited failures, invalid asks, rejected submissions, and a run's refused commands.
SELECT e.time, coalesce(json_extract(e.data, '$.user'),
                        (SELECT json_extract(data, '$.user') FROM events WHERE seq = e.cause)) AS user,
       json_extract(e.data, '$.address') AS address,
       coalesce(json_extract(e.data, '$.operation'), json_extract(e.data, '$.op'), 'ask') AS operation,
       e.subject AS target,
       coalesce(json_extract(e.data, '$.reason'), json_extract(e.data, '$.message'),
                json_extract(e.data, '$.description')) AS reason,
       e.seq
FROM events AS e WHERE e.type IN ('operation.denied', 'ask.refused', 'command.refused') AND e.time >= '0000-01-01'
UNION ALL
SELECT ended, user, NULL, 'submit', id, diagnostics, NULL FROM apps
WHERE state = 'FAILED' AND submitted IS NOT NULL AND id NOT IN (SELECT app FROM attempts) AND coalesce(ended, '9') >= '0000-01-01'
ORDER BY 1, 7, 5
