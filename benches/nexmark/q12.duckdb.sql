SELECT bidder, COUNT(*) AS bid_count, time_bucket(INTERVAL 10 SECOND, dateTime) AS starttime,
  starttime + INTERVAL 10 SECOND AS endtime
FROM bid
GROUP BY bidder, starttime;
