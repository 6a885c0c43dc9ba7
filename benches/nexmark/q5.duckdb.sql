-- Each bid is counted once, in a pane, and each pane in five windows.
WITH panes AS (
  SELECT auction, time_bucket(INTERVAL 2 SECOND, dateTime) AS pane, COUNT(*) AS num FROM bid GROUP BY ALL
), counted AS (
  SELECT auction, pane - to_seconds(2 * hop) AS starttime, SUM(num) AS num FROM panes, range(5) AS hops(hop) GROUP BY ALL
)
SELECT auction, num FROM counted QUALIFY num = MAX(num) OVER (PARTITION BY starttime);
