-- The mean winning price in each category.
SELECT won.category, AVG(won.final) AS mean_price
FROM (
  SELECT MAX(b.price) AS final, a.category
  FROM auction a, bid b
  WHERE a.id = b.auction AND b.dateTime BETWEEN a.dateTime AND a.expires
  GROUP BY a.id, a.category
) won
GROUP BY won.category;
