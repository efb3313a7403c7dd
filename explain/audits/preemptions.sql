-- Containers that the scheduler took for another queue, and the work that was lost.
SELECT c.ended AS time, c.id AS container, a.user, a.queue, c.node, c.memory_mb,
       round((julianday(c.ended) - julianday(c.started)) * 86400, 3) AS ran_s, t.am_container = c.id AS was_am
FROM containers AS c LEFT JOIN apps AS a ON a.id = c.app LEFT JOIN attempts AS t ON t.id = c.attempt
WHERE c.cause = 'preempted' AND coalesce(c.ended, '9') >= '0000-01-01' ORDER BY 1, 2
