-- The bids for a few auctions.
SELECT auction, price FROM bid WHERE MOD(auction, 123) = 0;
