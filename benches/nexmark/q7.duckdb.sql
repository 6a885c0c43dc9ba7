SELECT b.auction, b.price, b.bidder, b.dateTime, b.extra
FROM bid b
JOIN (
  SELECT MAX(price) AS maxprice, time_bucket(INTERVAL 10 SECOND, dateTime) + INTERVAL 10 SECOND AS dateTime
  FROM bid GROUP BY ALL
) best ON b.price = best.maxprice
WHERE b.dateTime BETWEEN best.dateTime - INTERVAL '10' SECOND AND best.dateTime;
