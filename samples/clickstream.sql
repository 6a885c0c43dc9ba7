-- docjoin generate clicks --duration 1h -o clicks.ndjson
-- docjoin generate users -o users.ndjson
CREATE STREAM clicks WITH (source = 'clicks.ndjson', time = '_time', lateness = '5s');
CREATE TABLE users WITH (source = 'users.ndjson');
CREATE TABLE statuses WITH (source = 'statuses.csv');

-- A stranger's click is kept, with no name.
CREATE STREAM user_clicks AS
  SELECT c.userid, u.username, u.city, c.request, c.status, s.definition
  FROM clicks c
  LEFT JOIN users u ON c.userid = u.user_id
  LEFT JOIN statuses s ON c.status = s.code;

-- Each user's requests and errors, every three minutes.
CREATE STREAM activity AS
  SELECT userid, username, city, WINDOWSTART AS since,
         COUNT(*) AS requests, COUNT(*) FILTER (WHERE status >= 400) AS errors
  FROM user_clicks WINDOW TUMBLING (SIZE 3 MINUTES)
  GROUP BY userid, username, city;

-- A window's row has a time inside that window, so it can be grouped again.
CREATE STREAM per_user WITH (sink = 'per_user.csv') AS
  SELECT WINDOWSTART AS since,
         MIN(requests) AS least, MAX(requests) AS most, round(AVG(requests), 2) AS mean,
         MIN(errors) AS least_errors, MAX(errors) AS most_errors, round(AVG(errors), 2) AS mean_errors
  FROM activity WINDOW TUMBLING (SIZE 3 MINUTES);

CREATE STREAM errors WITH (sink = 'errors.csv') AS
  SELECT WINDOWSTART AS since, definition, COUNT(*) AS errors
  FROM user_clicks WINDOW HOPPING (SIZE 10 MINUTES, ADVANCE BY 5 MINUTES)
  WHERE status >= 400
  GROUP BY definition;

CREATE STREAM sessions WITH (sink = 'sessions.csv') AS
  SELECT userid, username, WINDOWSTART AS since, WINDOWEND - WINDOWSTART AS seconds, COUNT(*) AS requests
  FROM user_clicks WINDOW SESSION (5 MINUTES)
  GROUP BY userid, username;

-- The busiest users.
SELECT username, city, WINDOWSTART AS since, COUNT(*) AS requests
FROM user_clicks WINDOW TUMBLING (SIZE 3 MINUTES)
WHERE username IS NOT NULL
GROUP BY username, city
HAVING COUNT(*) >= 8;
