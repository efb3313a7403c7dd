-- Who killed what: each request to kill an application or a container.
SELECT e.time, e.subject AS target, json_extract(e.data, '$.by') AS killed_by,
       json_extract(e.data, '$.address') AS address, a.user AS owner, a.queue, a.name, a.state, e.seq
FROM events AS e LEFT JOIN apps AS a ON a.id = e.subject
WHERE e.type = 'app.kill_requested' AND e.time >= '0000-01-01'
UNION ALL
-- Polls have only the diagnostics. Older releases name no killer, and nothing names that of a single container.
SELECT ended, id, coalesce(killed_by, substr(who, 1, instr(who || ' at ', ' at ') - 1)),
       nullif(substr(who, instr(who || ' at ', ' at ') + 4), ''), user, a.queue, name, state, NULL
FROM (SELECT *, substr(diagnostics, nullif(instr(diagnostics, ' was killed by user '), 0) + 20) AS who FROM apps) AS a
WHERE state = 'KILLED' AND NOT EXISTS (SELECT 1 FROM events WHERE subject = a.id AND type = 'app.kill_requested')
    AND coalesce(ended, '9') >= '0000-01-01'
UNION ALL
SELECT c.ended, c.id, NULL, NULL, a.user, a.queue, a.name, c.state, NULL
FROM containers AS c LEFT JOIN apps AS a ON a.id = c.app
WHERE c.cause = 'killed' AND c.ended >= '0000-01-01'
ORDER BY 1, 2
