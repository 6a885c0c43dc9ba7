-- Each bidder's last bid in each auction. The bid's extra settles ties.
SELECT auction, bidder, price, channel, url, dateTime, extra
FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY bidder, auction ORDER BY dateTime DESC, extra) AS rank_number FROM bid)
WHERE rank_number <= 1;
