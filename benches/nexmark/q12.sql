-- How many bids each bidder makes in ten seconds. Nexmark goes by the clock, which no two runs share; this goes by
-- the bids' times.
SELECT bidder, COUNT(*) AS bid_count, window_start AS starttime, window_end AS endtime
FROM TABLE(TUMBLE(TABLE bid, DESCRIPTOR(dateTime), INTERVAL '10' SECOND))
GROUP BY bidder, window_start, window_end;
