WITH marked AS (
  SELECT bidder, dateTime,
    dateTime - LAG(dateTime) OVER (PARTITION BY bidder ORDER BY dateTime) > INTERVAL 10 SECOND AS is_first
  FROM bid
), numbered AS (
  SELECT bidder, dateTime, COUNT(*) FILTER (WHERE is_first) OVER (PARTITION BY bidder ORDER BY dateTime) AS session
  FROM marked
)
SELECT bidder, COUNT(*) AS bid_count, MIN(dateTime) AS starttime, MAX(dateTime) + INTERVAL 10 SECOND AS endtime
FROM numbered
GROUP BY bidder, session;
