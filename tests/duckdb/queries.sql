-- Sources and names.
SELECT * FROM 'ev.ndjson' WHERE v > 10;
FROM 'us.csv';
FROM read_csv('us.csv', header = true) SELECT city, score,
WHERE score > 3;
SELECT count(*) AS n FROM read_json_auto(['ev.ndjson', 'al.ndjson'], union_by_name = true);
SELECT us.city FROM 'us.csv' WHERE us.k > 1;
SELECT 1 + 1 AS two, upper('a') AS a;
SELECT * FROM (VALUES (1, 'one'), (2, NULL)) AS n(k, word);
WITH n(k, word) AS (VALUES (1, 'one'), (2, 'two')) SELECT id, word FROM ev JOIN n USING (k);
SELECT * FROM range(2, 11, 3);
SELECT i * i AS square FROM generate_series(1, 4) s(i);
SELECT v * 2 AS twice, twice + 1 AS more FROM ev WHERE twice > 20;
SELECT name, city FROM ev JOIN us ON ev.k = us.k WHERE score > v;
SELECT a.id, b.id, a.k, b.k FROM ev a JOIN al b ON a.v = b.w;
SELECT E.id FROM ev e JOIN us U ON e.k = u.k;
SELECT city, count(*) AS n FROM (SELECT * FROM ev JOIN us ON ev.k = us.k) GROUP BY city;
-- Stars.
SELECT * EXCLUDE (tags, o, ms) FROM ev;
SELECT * EXCLUDE (tags) REPLACE (v * 2 AS v) RENAME (name AS label) FROM ev;
SELECT u.*, e.* EXCLUDE (k) FROM us u JOIN ev e ON u.k = e.k;
SELECT * FROM ev JOIN us USING (k);
SELECT * FROM ev LEFT JOIN us USING (k);
SELECT * FROM ev FULL JOIN us USING (k);
SELECT * FROM ev NATURAL JOIN us;
SELECT * FROM ev, us WHERE ev.k = us.k;
SELECT * FROM us, (SELECT max(k) AS k FROM ev);
SELECT * EXCLUDE (u.k) FROM ev e JOIN us u ON e.k = u.k;
SELECT k, count(*) AS n FROM ev JOIN us USING (k) JOIN al USING (k) GROUP BY k;
-- Arrays.
SELECT id, unnest(tags) AS tag FROM ev;
SELECT u.tag, count(*) AS n FROM ev, UNNEST(tags) AS u(tag) GROUP BY 1;
SELECT id, tag FROM ev LEFT JOIN UNNEST(tags) u(tag) ON true;
SELECT unnest([1, 2, 3]) AS n;
SELECT o, o.a + 1 AS next, count(*) AS n FROM ev GROUP BY o, o.a;
-- Distinct rows, sets and limits.
SELECT DISTINCT name FROM ev ORDER BY name DESC;
SELECT DISTINCT k, v % 2 AS odd FROM ev ORDER BY 2, k NULLS FIRST;
SELECT DISTINCT * FROM (SELECT * FROM us UNION ALL SELECT * FROM us);
SELECT DISTINCT ON (k) k, id, v FROM ev ORDER BY k, t DESC;
SELECT DISTINCT count(*) AS n FROM ev GROUP BY k;
SELECT k FROM ev UNION SELECT k FROM us ORDER BY 1;
SELECT k FROM us EXCEPT SELECT k FROM ev INTERSECT SELECT lo FROM al;
SELECT k, v FROM ev UNION ALL BY NAME SELECT w, k FROM al;
SELECT id FROM ev ORDER BY v DESC, id LIMIT 5 OFFSET 3;
SELECT id FROM ev OFFSET 110;
SELECT id FROM ev ORDER BY t DESC OFFSET 2 ROWS FETCH FIRST 3 ROWS ONLY;
SELECT k, name, grouping(k, name) AS level, sum(v) AS s FROM ev GROUP BY GROUPING SETS ((k, name), (name), ());
-- Subqueries.
SELECT id FROM ev WHERE k IN (SELECT k FROM us WHERE city <> 'Oslo');
SELECT id FROM ev WHERE (k, v) IN (SELECT k, w FROM al);
SELECT id FROM ev WHERE v = (SELECT max(v) FROM ev);
SELECT id, v - (SELECT avg(v) FROM ev) AS off, (SELECT city FROM us WHERE us.k = ev.k) AS city FROM ev;
SELECT city, (SELECT count(*) FROM ev e WHERE e.k = u.k) AS n FROM us u;
SELECT city FROM us WHERE EXISTS (SELECT * FROM ev WHERE v = score);
SELECT k, count(*) AS n, count(*) / (SELECT count(*) FROM ev) AS share FROM ev GROUP BY k
HAVING sum(v) > (SELECT avg(w) FROM al);
SELECT k, (SELECT max(w) FROM al WHERE al.k = ev.k) AS most FROM ev GROUP BY k;
SELECT sum(CASE WHEN k IN (SELECT k FROM us) THEN v END) AS known FROM ev;
SELECT id FROM ev WHERE k IN (SELECT k FROM us WHERE score IN (SELECT w FROM al));
SELECT id FROM ev a WHERE t = (SELECT max(t) FROM ev b WHERE b.k = a.k);
SELECT city, best.id FROM us, LATERAL (SELECT id FROM ev WHERE ev.k = us.k ORDER BY t DESC LIMIT 2) best;
SELECT city, n FROM us LEFT JOIN LATERAL (SELECT count(*) AS n FROM ev WHERE ev.k = us.k) ON true;
-- As of.
SELECT a.id, b.id FROM ev a ASOF JOIN al b ON a.k = b.k AND a.t >= b.t;
SELECT a.id, b.id FROM ev a ASOF LEFT JOIN al b ON a.t > b.t;
SELECT a.id, b.id FROM ev a ASOF LEFT JOIN al b ON a.k = b.k AND a.t < b.t;
SELECT a.id, w FROM ev a ASOF JOIN al b USING (k, t);
SELECT a.id, b.id FROM ev a JOIN (SELECT k, id, t FROM al) b ON a.k = b.k AND a.t BETWEEN b.t AND b.t + INTERVAL 5 MINUTE
JOIN al c ON c.t BETWEEN a.t AND a.t + INTERVAL 1 MINUTE;
-- Calls with OVER, and aggregates.
SELECT id, sum(v) OVER w AS running, lead(v) OVER w AS next FROM ev WINDOW w AS (PARTITION BY k ORDER BY t);
SELECT id, v / sum(v) OVER (PARTITION BY name) AS share FROM ev;
SELECT id, avg(v) OVER (ORDER BY t ROWS BETWEEN 2 PRECEDING AND 2 FOLLOWING) AS smooth FROM ev;
SELECT id, last_value(v IGNORE NULLS) OVER (PARTITION BY k ORDER BY t) AS known FROM ev;
SELECT * FROM (SELECT id, k, row_number() OVER (PARTITION BY k ORDER BY t DESC) AS nth FROM ev) WHERE nth = 1;
SELECT k, median(v) AS mid, count_if(v > 5) AS high, string_agg(name, ',' ORDER BY t) AS names FROM ev GROUP BY ALL;
WITH gaps AS (SELECT k, t, epoch(t) - epoch(lag(t) OVER (PARTITION BY k ORDER BY t)) AS gap FROM ev),
runs AS (SELECT *, sum(CASE WHEN gap IS NULL OR gap > 300 THEN 1 ELSE 0 END) OVER (PARTITION BY k ORDER BY t) AS run FROM gaps)
SELECT k, run, min(t) AS since, count(*) AS n FROM runs GROUP BY k, run;
-- Windows.
SELECT time_bucket(INTERVAL '1 day', t, INTERVAL '6 hours') AS b, count(*) AS n FROM ev GROUP BY 1 ORDER BY 1;
SELECT time_bucket(INTERVAL '1 month', t) AS b, count(*) AS n FROM ev GROUP BY 1;
SELECT date_trunc('day', h) AS d, max(n) AS most FROM (SELECT date_trunc('hour', t) AS h, count(*) AS n FROM ev GROUP BY 1) GROUP BY 1;
SELECT WINDOWSTART AS since, WINDOWEND - WINDOWSTART AS seconds, count(*) AS n FROM ev WINDOW TUMBLING (SIZE 1 DAY, TIME ZONE 'Europe/Berlin')
-- duckdb: SELECT timezone('UTC', timezone('Europe/Berlin', d)) AS since,
epoch(timezone('Europe/Berlin', d + INTERVAL 1 DAY)) - epoch(timezone('Europe/Berlin', d)) AS seconds, count(*) AS n
FROM (SELECT date_trunc('day', timezone('Europe/Berlin', t::TIMESTAMPTZ))::TIMESTAMP AS d FROM ev) GROUP BY d;
SELECT k, WINDOWSTART AS b, count(*) AS n, sum(id) AS s FROM ev WINDOW TUMBLING (SIZE 1 HOUR, FILL PREVIOUS) WHERE k > 3 GROUP BY k
-- duckdb: WITH g AS (SELECT k, date_trunc('hour', t) AS b, count(*) AS n, sum(id) AS s FROM ev WHERE k > 3 GROUP BY ALL),
h AS (SELECT k, unnest(generate_series(min(b), max(b), INTERVAL 1 HOUR)) AS b FROM g GROUP BY k)
SELECT h.k, h.b, CASE WHEN g.b = h.b THEN n ELSE 0 END AS n, s FROM h ASOF JOIN g ON g.k = h.k AND h.b >= g.b;
SELECT window_start, window_end, k, sum(v) AS s FROM TABLE(TUMBLE(TABLE ev, DESCRIPTOR(t), INTERVAL '10' MINUTES)) GROUP BY window_start, window_end, k
-- duckdb: SELECT time_bucket(INTERVAL 10 MINUTE, t) AS window_start, window_start + INTERVAL 10 MINUTE AS window_end, k, sum(v) AS s FROM ev GROUP BY ALL;
SELECT window_start, count(*) AS n FROM TUMBLE(DATA => TABLE al, TIMECOL => DESCRIPTOR(e), SIZE => INTERVAL '1' HOUR, OFFSET => INTERVAL '20' MINUTE) GROUP BY window_start
-- duckdb: SELECT time_bucket(INTERVAL 1 HOUR, e, INTERVAL 20 MINUTE) AS window_start, count(*) AS n FROM al WHERE e IS NOT NULL GROUP BY ALL;
SELECT window_start, count(*) AS n FROM TABLE(HOP(TABLE ev, DESCRIPTOR(t), INTERVAL '5' MINUTE, INTERVAL '15' MINUTE)) GROUP BY window_start, window_end
-- duckdb: SELECT time_bucket(INTERVAL 5 MINUTE, t) - i * INTERVAL 5 MINUTE AS window_start, count(*) AS n FROM ev, range(3) r(i) GROUP BY ALL;
SELECT id, window_end FROM TABLE(HOP(TABLE ev, DESCRIPTOR(t), INTERVAL '5' MINUTE, INTERVAL '10' MINUTE))
QUALIFY row_number() OVER (PARTITION BY window_start, window_end ORDER BY v DESC, id) <= 2
-- duckdb: SELECT id, time_bucket(INTERVAL 5 MINUTE, t) + i * INTERVAL 5 MINUTE AS window_end FROM ev, range(1, 3) r(i)
QUALIFY row_number() OVER (PARTITION BY window_end ORDER BY v DESC, id) <= 2;
SELECT window_start, window_end, k, count(*) AS n FROM TABLE(CUMULATE(TABLE ev, DESCRIPTOR(t), INTERVAL '15' MINUTE, INTERVAL '1' HOUR)) GROUP BY window_start, window_end, k
-- duckdb: SELECT date_trunc('hour', t) AS window_start, window_start + i * INTERVAL 15 MINUTE AS window_end, k, count(*) AS n FROM ev, range(1, 5) r(i) WHERE t < window_end GROUP BY ALL;
SELECT id, window_start, window_end FROM TABLE(CUMULATE(TABLE ev, DESCRIPTOR(t), INTERVAL '15' MINUTE, INTERVAL '1' HOUR))
-- duckdb: SELECT id, date_trunc('hour', t) AS window_start, window_start + i * INTERVAL 15 MINUTE AS window_end FROM ev, range(1, 5) r(i) WHERE t < window_end;
SELECT k, window_start, window_end, count(*) AS n FROM TABLE(SESSION(TABLE ev PARTITION BY k, DESCRIPTOR(t), INTERVAL '5' MINUTE)) GROUP BY k, window_start, window_end
-- duckdb: SELECT k, min(t) AS window_start, max(t) + INTERVAL 5 MINUTE AS window_end, count(*) AS n FROM (SELECT *, count(*) FILTER (gap > 300) OVER (PARTITION BY k ORDER BY t) AS run
FROM (SELECT *, epoch(t - lag(t) OVER (PARTITION BY k ORDER BY t)) AS gap FROM ev)) GROUP BY k, run;
SELECT id, window_start, window_end FROM TABLE(SESSION(TABLE ev PARTITION BY k, DESCRIPTOR(t), INTERVAL '5' MINUTE))
-- duckdb: SELECT id, min(t) OVER w AS window_start, max(t) OVER w + INTERVAL 5 MINUTE AS window_end FROM (SELECT *, count(*) FILTER (gap > 300) OVER (PARTITION BY k ORDER BY t) AS run
FROM (SELECT *, epoch(t - lag(t) OVER (PARTITION BY k ORDER BY t)) AS gap FROM ev)) WINDOW w AS (PARTITION BY k, run);
SELECT k, TUMBLE_END(t, INTERVAL '1' HOUR) AS till, count(*) AS n FROM ev GROUP BY TUMBLE(t, INTERVAL '1' HOUR), k
-- duckdb: SELECT k, date_trunc('hour', t) + INTERVAL 1 HOUR AS till, count(*) AS n FROM ev GROUP BY ALL;
SELECT a.id, b.id FROM (SELECT * FROM TABLE(TUMBLE(TABLE ev, DESCRIPTOR(t), INTERVAL '5' MINUTE))) a
FULL JOIN (SELECT * FROM TABLE(TUMBLE(TABLE al, DESCRIPTOR(t), INTERVAL '5' MINUTE))) b ON a.k = b.k AND a.window_start = b.window_start AND a.window_end = b.window_end
-- duckdb: SELECT a.id, b.id FROM ev a FULL JOIN al b ON a.k = b.k AND time_bucket(INTERVAL 5 MINUTE, a.t) = time_bucket(INTERVAL 5 MINUTE, b.t);
SELECT window_start, sum(n) AS n FROM TABLE(TUMBLE(TABLE (SELECT window_time AS at, count(*) AS n FROM TABLE(TUMBLE(TABLE ev, DESCRIPTOR(t), INTERVAL '1' MINUTE))
GROUP BY window_start, window_end, window_time), DESCRIPTOR(at), INTERVAL '1' HOUR)) GROUP BY window_start, window_end
-- duckdb: SELECT date_trunc('hour', t) AS window_start, count(*) AS n FROM ev GROUP BY ALL;
SELECT a.id, score FROM ev a JOIN us FOR SYSTEM_TIME AS OF a.t AS u ON a.k = u.k
-- duckdb: SELECT a.id, score FROM ev a JOIN us u ON a.k = u.k;
