-- Requests to change a container's size, and their outcomes.
SELECT r.requested, r.container, a.user, a.queue, r.kind, r.old_mb, r.new_mb, r.outcome, r.token_deadline, r.reason, r.seq
FROM resizes AS r LEFT JOIN containers AS c ON c.id = r.container LEFT JOIN apps AS a ON a.id = c.app
WHERE r.requested >= '0000-01-01' ORDER BY 1, 2, r.seq
