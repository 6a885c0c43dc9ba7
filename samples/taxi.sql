-- docjoin generate taxi --duration 1h -o trips.csv
CREATE STREAM trips WITH (source = 'trips.csv', time = 'dropoff_datetime', lateness = '5s');

-- One row for each trip, which looks back over the half hour before it.
CREATE STREAM recent WITH (sink = 'recent.csv') AS
  SELECT ROWTIME AS time,
         MAX(trip_distance) OVER (RANGE INTERVAL '30' MINUTE PRECEDING) AS longest,
         MIN(trip_distance) OVER (RANGE INTERVAL '30' MINUTE PRECEDING) AS shortest,
         MIN(total_amount) OVER (RANGE INTERVAL '30' MINUTE PRECEDING) AS cheapest,
         MAX(total_amount) OVER (RANGE INTERVAL '30' MINUTE PRECEDING) AS dearest,
         ARG_MAX(medallion, total_amount) OVER (RANGE INTERVAL '30' MINUTE PRECEDING) AS dearest_cab,
         round(AVG(fare_amount) OVER (ROWS UNBOUNDED PRECEDING), 2) AS mean_fare
  FROM trips;

-- Cells are about 500 m square, and numbered east and south from 1/1.
CREATE STREAM routes AS
  SELECT floor((pickup_longitude + 74.916578) / 0.005986 + 1) || '/' ||
         floor((41.477183 - pickup_latitude) / 0.004491556 + 1) AS origin,
         floor((dropoff_longitude + 74.916578) / 0.005986 + 1) || '/' ||
         floor((41.477183 - dropoff_latitude) / 0.004491556 + 1) AS destination
  FROM trips
  WHERE pickup_latitude > 40 AND dropoff_latitude > 40; -- A lost fix is written as 0.

-- The ten busiest routes of each half hour.
SELECT WINDOWSTART AS since, origin, destination, COUNT(*) AS trips
FROM routes WINDOW TUMBLING (SIZE 30 MINUTES)
GROUP BY origin, destination
QUALIFY ROW_NUMBER() OVER (PARTITION BY WINDOWSTART ORDER BY trips DESC, origin, destination) <= 10;
