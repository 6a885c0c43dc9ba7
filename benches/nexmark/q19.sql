-- The ten highest bids of each auction. The bid's extra settles ties.
SELECT *
FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY auction ORDER BY price DESC, extra) AS rank_number FROM bid)
WHERE rank_number <= 10;
