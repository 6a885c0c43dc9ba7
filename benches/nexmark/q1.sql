-- Each bid's price in euros.
SELECT auction, bidder, 0.908 * price AS price, dateTime, extra FROM bid;
