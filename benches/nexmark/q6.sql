-- The mean winning price of each seller's last ten auctions. The id settles ties.
SELECT seller, AVG(price) OVER (
  PARTITION BY seller ORDER BY dateTime, id ROWS BETWEEN 9 PRECEDING AND CURRENT ROW
) AS mean_price
FROM (
  SELECT a.id, a.seller, b.price, b.dateTime,
    ROW_NUMBER() OVER (PARTITION BY a.id, a.seller ORDER BY b.price DESC, b.dateTime) AS rownum
  FROM auction AS a, bid AS b
  WHERE a.id = b.auction AND b.dateTime BETWEEN a.dateTime AND a.expires
) AS ranked
WHERE rownum <= 1;
