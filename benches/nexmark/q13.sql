-- Each bid with a value from a table that does not change.
SELECT b.auction, b.bidder, b.price, b.dateTime, s.`value`
FROM bid b
JOIN side_input FOR SYSTEM_TIME AS OF b.dateTime AS s ON MOD(b.auction, 10000) = s.key;
