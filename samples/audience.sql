-- Runs on the samples beside it. In another folder, first:
-- docjoin generate events --duration 10min -o events.xml
-- docjoin generate visitors --duration 10min -o visitors.ndjson
CREATE STREAM events WITH (
  source = 'events.xml', record = 'Event', time = 'Title.Time', place = 'Title.Location', lateness = '1min',
  dedup_key = 'Target', dedup_radius = '25m', dedup_window = '5s');
CREATE STREAM visitors WITH (source = 'visitors.ndjson', time = 'Time', lateness = '1min');

-- Who was near an announcement, at about its time, and fits its target?
CREATE STREAM reached AS
  SELECT e.Id AS event, e.Title.Topic AS topic, v.Id AS visitor, v.Profile.Age AS age
  FROM events e JOIN visitors v WITHIN 60 SECONDS
  ON distance(e.Title.Location, v.Current.Location) <= 100 AND matches(e.Target, v.Profile);

-- All of an event's pairs fall in the minute after it, so a session holds them.
SELECT event, topic, COUNT(DISTINCT visitor) AS audience, round(AVG(age), 1) AS mean_age
FROM reached WINDOW SESSION (60 SECONDS)
GROUP BY event, topic;
