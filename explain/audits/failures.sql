-- Failures grouped by cause, for applications, attempts and containers.
-- An INFO log does not show the exit status of an ordinary container, so one that failed by itself is not counted.
WITH failures AS (
    SELECT 'application' AS kind, a.id, a.id AS app, a.ended, t.exit_status,
           CASE WHEN a.state = 'KILLED' THEN 'killed'
                WHEN a.state = 'FINISHED' THEN 'reported-failure'
                WHEN t.id IS NULL AND a.submitted IS NOT NULL THEN 'rejected'
                ELSE t.cause END AS cause
    FROM apps AS a LEFT JOIN attempts AS t ON t.id = (SELECT max(id) FROM attempts WHERE app = a.id)
    WHERE a.state IN ('FAILED', 'KILLED') OR a.state = 'FINISHED' AND a.final_status IN ('FAILED', 'KILLED')
    UNION ALL
    SELECT 'attempt', id, app, ended, exit_status, cause FROM attempts WHERE state = 'FAILED'
    UNION ALL
    SELECT 'container', id, app, ended, exit_status, cause FROM containers
    WHERE cause NOT IN ('none', 'released', 'app-finished') OR cause IS NULL AND exit_status != 0
)
SELECT kind, cause, exit_status, count(*) AS count, count(DISTINCT app) AS apps, min(ended) AS first,
       max(ended) AS last, min(id) AS example
FROM failures WHERE coalesce(ended, '9') >= '0000-01-01'
GROUP BY kind, cause, exit_status ORDER BY kind, count DESC, cause, exit_status
