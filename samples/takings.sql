-- docjoin generate taxi --duration 3h --rate 1 -o rides.csv
CREATE STREAM rides WITH (source = 'rides.csv', time = 'dropoff_datetime', lateness = '1min');

CREATE TABLE trips WITH (period = '1s', partition = '1h') AS
  SELECT medallion, CAST(total_amount AS DOUBLE) AS fare FROM rides;

-- Grouped within partition_start, so only the hours that have changed are worked out again.
CREATE MATERIALIZED VIEW takings WITH (priority = 10) AS
  SELECT partition_start, medallion, SUM(fare) AS fare FROM trips GROUP BY partition_start, medallion;

CREATE MATERIALIZED VIEW best AS
  SELECT medallion, SUM(fare) AS fare FROM takings GROUP BY medallion;
