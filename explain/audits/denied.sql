-- Operations that the RM refused: failures in the audit log, invalid asks, and refused commands of a run.
SELECT e.time, coalesce(json_extract(e.data, '$.user'), json_extract(command.data, '$.user')) AS user,
       json_extract(e.data, '$.address') AS address,
       coalesce(json_extract(e.data, '$.operation'), json_extract(e.data, '$.op'), 'ask') AS operation,
       e.subject AS target,
       coalesce(json_extract(e.data, '$.reason'), json_extract(e.data, '$.message'),
                json_extract(e.data, '$.description')) AS reason,
       e.seq
FROM events AS e LEFT JOIN events AS command ON command.seq = e.cause
WHERE e.type IN ('operation.denied', 'ask.refused', 'command.refused') ORDER BY e.step
