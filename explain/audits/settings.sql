-- Changes of settings: each property's first known value, and every later one.
SELECT time, CASE WHEN old IS NULL THEN 'set' WHEN new IS NULL THEN 'removed' ELSE 'changed' END AS change,
       name, old AS old_value, new AS new_value, seq
FROM setting_changes WHERE time >= '0000-01-01' ORDER BY settled, name
