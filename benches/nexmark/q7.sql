-- The highest bids of each ten seconds.
SELECT b.auction, b.price, b.bidder, b.dateTime, b.extra
FROM bid b
JOIN (
  SELECT MAX(price) AS maxprice, window_end AS dateTime
  FROM TABLE(TUMBLE(TABLE bid, DESCRIPTOR(dateTime), INTERVAL '10' SECOND))
  GROUP BY window_start, window_end
) best ON b.price = best.maxprice
WHERE b.dateTime BETWEEN best.dateTime - INTERVAL '10' SECOND AND best.dateTime;
