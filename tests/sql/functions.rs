//! The expression language, through scripts and flags.

use crate::harness::{Folder, Outcome};

const DOCUMENT: &str = r#"{"n":7,"s":"Hello world","z":null,"l":[3,1,2],"os":[{"k":"a","v":1},{"k":"b","v":2}],
"j":"{\"a\":\"x\",\"b\":[5,{\"c\":2}]}","t":"2026-01-31 22:30:15.25","u":"2026-05-16 01:10:00"}"#;

fn run(query: &str) -> Outcome {
    let script = format!("CREATE STREAM d WITH (source = 'd.json'); {query}");
    Folder::with(&[("d.json", DOCUMENT), ("job.sql", &script)]).run("docjoin run job.sql")
}

/// Each line is an expression, ` ==> ` and what goes with it.
fn cases(lines: &str) -> impl Iterator<Item = (&str, &str)> {
    lines.lines().map(|line| line.trim().split_once(" ==> ").unwrap())
}

#[track_caller]
fn assert_values(lines: &str) {
    let columns: Vec<_> = cases(lines).enumerate().map(|(at, case)| format!("{} AS c{at}", case.0)).collect();
    let outcome = run(&format!("SELECT {} FROM d", columns.join(",\n")));
    assert_eq!((outcome.status, outcome.stderr.as_str()), (0, ""));
    let row: serde_json::Value = serde_json::from_str(&outcome.stdout).unwrap();
    let wrong = cases(lines).enumerate().map(|(at, case)| (case, row[format!("c{at}")].to_string()));
    let wrong: Vec<_> = wrong.filter(|((_, wanted), value)| wanted != value).collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

// The values of the next eight tests are DuckDB's.

#[test]
fn arrays_objects_and_tuples_are_built_compared_and_cut() {
    assert_values(
        r#"[n, 2, NULL] ==> [7,2,null]
        [] ==> []
        ARRAY[1, 2] ==> [1,2]
        array[n, 2] ==> [7,2]
        list_value(1, 2) ==> [1,2]
        {a: n, 'b c': s} ==> {"a":7,"b c":"Hello world"}
        {a:n,b:{c:s}}.b.c ==> "Hello world"
        struct_pack(a := 1, b := s) ==> {"a":1,"b":"Hello world"}
        json_object('a', n, 'b', s) ==> {"a":7,"b":"Hello world"}
        MAP {'a': 1}['a'] ==> 1
        map(['a', 'b'], [1, 2]) ==> {"a":1,"b":2}
        (n, s) = (7, 'Hello world') ==> true
        (n, s) = (7, 'x') ==> false
        (1, 2) IN ((2, 1), (1, 3)) ==> false
        (1, 2) IN ((2, 1), (1, 2)) ==> true
        (1, 2) NOT IN ((2, 1)) ==> true
        (1, 2) < (1, 3) ==> true
        (2, 0) <= (1, 3) ==> false
        ROW(1, 2) <> ROW(1, 2) ==> false
        l = [3, 1, 2] ==> true
        l = [3, 1] ==> false
        l = [] ==> false
        (1, NULL) = (1, NULL) ==> true
        n IS DISTINCT FROM NULL ==> true
        z IS DISTINCT FROM NULL ==> false
        z IS NOT DISTINCT FROM z ==> true
        n IS NOT DISTINCT FROM 7 ==> true
        z ISNULL ==> true
        n NOTNULL ==> true
        [4, 5, 6][1] ==> 4
        string_split(s, ' ')[2] ==> "world"
        string_split(s, ' ')[-1] ==> "world"
        string_split(s, ' ')[n - 6] ==> "Hello"
        l[-1] ==> 2
        l[2:3] ==> [1,2]
        l[:2] ==> [3,1]
        l[2:] ==> [1,2]
        l[-2:] ==> [1,2]
        l[:-2] ==> [3,1]
        s[1:5] ==> "Hello"
        s[-1] ==> "d"
        upper(s)[2] ==> "E"
        l[5:9] ==> []"#,
    );
}

#[test]
fn lambdas_see_their_items_the_row_and_each_other() {
    assert_values(
        r#"list_transform(l, lambda x: x * n) ==> [21,7,14]
        list_transform(l, lambda x,i:x+i) ==> [4,3,5]
        list_filter(l, lambda x: x > 1) ==> [3,2]
        list_reduce(l, lambda a, b: a * 10 + b) ==> 312
        list_reduce(l, lambda a, b: a + b, 100) ==> 106
        [x + 1 FOR x IN l] ==> [4,2,3]
        [x FOR x IN l IF x <> 1] ==> [3,2]
        [i FOR x, i IN l IF x < 3] ==> [2,3]
        list_transform(l, lambda x: list_filter(l, lambda y: y < x)) ==> [[1,2],[],[1]]
        list_transform(l, lambda n: n) ==> [3,1,2]
        list_transform(os, lambda o: o.k) ==> ["a","b"]
        [o.v FOR o IN os IF o.k = 'b'] ==> [2]
        list_transform(NULL, lambda x: x) ==> null
        list_sum(list_transform(os, lambda o: o.v * 2)) ==> 6"#,
    );
}

#[test]
fn json_is_read_from_text_and_from_subtrees() {
    assert_values(
        r#"j->>'a' ==> "x"
        j->>'$.b[1].c' ==> "2"
        j->'b' ==> [5,{"c":2}]
        j->'b'->1->>'c' ==> "2"
        j->'b'->>0 ==> "5"
        json_extract(j, '$.b[#-1]') ==> {"c":2}
        json_extract(j, '/b/0') ==> 5
        json_extract_string(j, '$.b') ==> "[5,{\"c\":2}]"
        json_extract_string(j, '$.no') ==> null
        json_extract_string(j, ['$.a', '$.b[0]']) ==> ["x","5"]
        json_extract(os, '$[*].k') ==> ["a","b"]
        json_keys(j) ==> ["a","b"]
        json_array_length(j, '$.b') ==> 2
        json_array_length(j) ==> 0
        json_valid(j) ==> true
        json_valid(s) ==> false
        json_valid('1 2') ==> false
        json_exists(j, '$.a') ==> true
        json_type(j, '$.b') ==> "ARRAY"
        (j::JSON).a ==> "x"
        json(j) ==> {"a":"x","b":[5,{"c":2}]}
        to_json(l) ==> [3,1,2]
        json_array(1, 'a') ==> [1,"a"]
        (j->>'$.b[0]')::INT + 1 ==> 6
        TRY_CAST(s AS JSON) ==> null
        '[1, 2]'::INT[] ==> [1,2]
        ['1', '2']::INT[] ==> [1,2]
        j->>'a' = 'x' ==> true"#,
    );
}

#[test]
fn regular_expressions_search_cut_and_replace() {
    assert_values(
        r#"regexp_matches(s, 'wor') ==> true
        regexp_matches(s, '^hello', 'i') ==> true
        regexp_full_match(s, 'Hello') ==> false
        regexp_full_match(s, 'H|Hello.*') ==> true
        s ~ 'l+o' ==> true
        s !~ 'l+o' ==> false
        s SIMILAR TO 'H.*d' ==> true
        s NOT SIMILAR TO 'H' ==> true
        regexp_matches('٣', '\d') ==> false
        regexp_matches(z::TEXT, 'a') ==> null
        regexp_extract(s, '(\w+) (\w+)', 2) ==> "world"
        regexp_extract(s, '\d+') ==> ""
        regexp_extract(s, '(\w+) (\w+)', ['a', 'b']) ==> {"a":"Hello","b":"world"}
        regexp_extract_all(s, '[lo]+') ==> ["llo","o","l"]
        regexp_extract_all('a1 b2', '([a-z])(\d)', 2) ==> ["1","2"]
        regexp_replace(s, 'o', '0') ==> "Hell0 world"
        regexp_replace(s, 'o', '0', 'g') ==> "Hell0 w0rld"
        regexp_replace(s, '(\w+) (\w+)', '\2 $1 \1') ==> "world $1 Hello"
        regexp_replace('a b', '[^\w]', '', 'g') ==> "ab"
        regexp_split_to_array('a, b,c', ',\s*') ==> ["a","b","c"]
        regexp_split_to_array('abc', '') ==> ["a","b","c"]
        regexp_matches('a.b', '\ba\.') ==> true
        regexp_matches('axb', 'a.b', 'l') ==> false"#,
    );
}

#[test]
fn times_are_moved_counted_and_taken_apart() {
    assert_values(
        r#"date_diff('day', t, u) ==> 105
        date_diff('hour', t, u) ==> 2499
        datediff('month', t, u) ==> 4
        date_diff('year', u, t) ==> 0
        date_diff('week', t, u) ==> 15
        date_diff('quarter', t, u) ==> 1
        date_diff('milliseconds', t, u) ==> 8995184750
        date_diff('minute', u, t) ==> -149920
        date_sub('day', t, u) ==> 104
        date_sub('month', t, u) ==> 3
        date_sub('month', u, t) ==> -3
        date_sub('minute', t, u) ==> 149919
        date_sub('month', t, TIMESTAMP '2026-02-28 23:59:59') ==> 1
        t + INTERVAL 1 MONTH ==> "2026-02-28T22:30:15.25Z"
        t - INTERVAL '1' YEAR ==> "2025-01-31T22:30:15.25Z"
        t + INTERVAL '1 month 2 days' ==> "2026-03-02T22:30:15.25Z"
        t - INTERVAL '1 month 2 days' ==> "2025-12-29T22:30:15.25Z"
        t + INTERVAL '1 hour 30 minutes' ==> "2026-02-01T00:00:15.25Z"
        t + INTERVAL (n) SECOND ==> "2026-01-31T22:30:22.25Z"
        t + INTERVAL (n) MONTH ==> "2026-08-31T22:30:15.25Z"
        t + '90 minutes'::INTERVAL ==> "2026-02-01T00:00:15.25Z"
        t + INTERVAL '-1 day' ==> "2026-01-30T22:30:15.25Z"
        t + INTERVAL '01:30:00' ==> "2026-02-01T00:00:15.25Z"
        INTERVAL 1 MONTH + t ==> "2026-02-28T22:30:15.25Z"
        t + n * INTERVAL 1 MONTH ==> "2026-08-31T22:30:15.25Z"
        t + -INTERVAL 1 MONTH ==> "2025-12-31T22:30:15.25Z"
        t + to_minutes(n) ==> "2026-01-31T22:37:15.25Z"
        t + (INTERVAL 1 MONTH + INTERVAL 1 DAY) ==> "2026-03-01T22:30:15.25Z"
        date_add(t, INTERVAL 2 HOUR) ==> "2026-02-01T00:30:15.25Z"
        date_add(t, INTERVAL 2 MONTH) ==> "2026-03-31T22:30:15.25Z"
        date_add(DATE '2026-01-31', 2) ==> "2026-02-02T00:00:00Z"
        t + INTERVAL 2 QUARTER ==> "2026-07-31T22:30:15.25Z"
        u - t > INTERVAL 5 MINUTE ==> true
        date_part('epoch', t) ==> 1769898615.25
        date_part('hour', t) ==> 22
        EXTRACT(dow FROM t) ==> 6
        EXTRACT(isodow FROM t) ==> 6
        EXTRACT(doy FROM u) ==> 136
        EXTRACT(week FROM u) ==> 20
        EXTRACT(quarter FROM u) ==> 2
        EXTRACT(millisecond FROM t) ==> 15250
        EXTRACT('microseconds' FROM t) ==> 15250000
        yearweek(t) ==> 202605
        century(t) ==> 21
        dayname(t) ==> "Saturday"
        monthname(t) ==> "January"
        last_day(u) ==> "2026-05-31T00:00:00Z"
        make_date(2026, 2, 3) ==> "2026-02-03T00:00:00Z"
        make_timestamp(2026, 2, 3, 4, 5, 6.5) ==> "2026-02-03T04:05:06.5Z"
        make_timestamp(1000000) ==> "1970-01-01T00:00:01Z"
        to_timestamp(1700000000.5) ==> "2023-11-14T22:13:20.5Z"
        epoch_us(t) ==> 1769898615250000
        date_trunc('quarter', u) ==> "2026-04-01T00:00:00Z"
        date_trunc('week', u) ==> "2026-05-11T00:00:00Z"
        date_trunc('year', u) ==> "2026-01-01T00:00:00Z"
        date_trunc('minute', t) ==> "2026-01-31T22:30:00Z"
        strptime('16/05/2026 14:03', '%d/%m/%Y %H:%M') ==> "2026-05-16T14:03:00Z"
        strptime('2026-05', '%Y-%m') ==> "2026-05-01T00:00:00Z"
        try_strptime('x', '%Y') ==> null
        strptime('3 May 2026', ['%Y', '%d %b %Y']) ==> "2026-05-03T00:00:00Z"
        strptime('2026-05-01 01:02:03.250', '%Y-%m-%d %H:%M:%S.%g') ==> "2026-05-01T01:02:03.25Z"
        strftime('%Y', t) ==> "2026"
        t::TIME ==> "22:30:15.25"
        TIME '10:00' ==> "10:00:00"
        t::TIME > TIME '10:00' ==> true
        TIMESTAMPTZ '2026-01-01 10:00:00+02' ==> "2026-01-01T08:00:00Z"
        TIMESTAMP '2026-01-01 10:00' AT TIME ZONE 'Asia/Tokyo' ==> "2026-01-01T01:00:00Z"
        hour(TIMESTAMPTZ '2026-01-01 10:00:00Z' AT TIME ZONE 'Asia/Tokyo') ==> 19
        hour(t AT TIME ZONE 'UTC' AT TIME ZONE 'Asia/Tokyo') ==> 7
        date_diff('day', current_date - 7, today()) ==> 7"#,
    );
}

#[test]
fn text_is_built_and_formatted() {
    assert_values(
        r#"if(n > 1, 'a', 'b') ==> "a"
        concat_ws('-', s, NULL, n) ==> "Hello world-7"
        position('o' IN s) ==> 5
        substring(s FROM 2 FOR 3) ==> "ell"
        substring(s FROM 7) ==> "world"
        trim(BOTH 'Hd' FROM s) ==> "ello worl"
        trim(LEADING 'H' FROM s) ==> "ello world"
        trim(TRAILING FROM ' a ') ==> " a"
        lpad(n::TEXT, 3, '0') ==> "007"
        rpad('a', 4, 'xy') ==> "axyx"
        lpad(s, 2, ' ') ==> "He"
        repeat('ab', 2) ==> "abab"
        repeat('a', -1) ==> ""
        reverse('añb') ==> "bña"
        ascii(s) ==> 72
        chr(233) ==> "é"
        translate(s, 'lo', 'L') ==> "HeLL wrLd"
        string_split('abc', '') ==> ["a","b","c"]
        string_split('a,,b', ',') ==> ["a","","b"]
        split_part(s, ' ', -1) ==> "world"
        prefix(s, 'He') ==> true
        suffix(s, 'x') ==> false
        md5(s) ==> "3e25960a79dbc69b674cd4ec67a72c62"
        sha256('a') ==> "ca978112ca1bbdcafac231b39a23dc4da786eff8147c4e72b9807785afee48bb"
        levenshtein('kitten', 'sitting') ==> 3
        strip_accents('éñ') ==> "en"
        strlen('é') ==> 2
        hex(255) ==> "FF"
        url_encode('a b/é') ==> "a%20b%2F%C3%A9"
        url_decode('a%20b') ==> "a b"
        'ell' IN s ==> true
        printf('%5.1f|%03d|%-4s|%x|%e|%%', 2.26, n, 'a', 255, 1500.0) ==> "  2.3|007|a   |ff|1.500000e+03|%"
        printf('%+d %s %05d', n, s, -n) ==> "+7 Hello world -0007"
        format('{} {:.2f} {:>4}|{:,}|{{}}', n, 2.5, 'a', 1234567) ==> "7 2.50    a|1,234,567|{}"
        format('{1}{0}', 'a', 'b') ==> "ba"
        format('{:*^5}|{:03d}', 'a', n) ==> "**a**|007"
        format('{}', NULL) ==> null
        n::VARCHAR(3) ==> "7"
        '5'::TINYINT + '5'::UBIGINT ==> 10
        CAST(t AS TIMESTAMP(3)) ==> "2026-01-31T22:30:15.25Z"
        CAST(t AS TIMESTAMP WITH TIME ZONE) ==> "2026-01-31T22:30:15.25Z"
        typeof(s) ==> "VARCHAR""#,
    );
}

#[test]
fn lists_are_searched_sorted_and_summed() {
    assert_values(
        r#"2 IN l ==> true
        5 NOT IN l ==> true
        3 = ANY(l) ==> true
        3 <> ALL(l) ==> false
        3 >= ALL(l) ==> true
        3 > ALL(l) ==> false
        2 < ANY(l) ==> true
        list_contains(l, 1) ==> true
        array_contains(l, 9) ==> false
        list_has_any(l, [9, 2]) ==> true
        list_has_all(l, [9, 2]) ==> false
        list_sort(l) ==> [1,2,3]
        list_sort([2, NULL, 3], 'DESC') ==> [3,2,null]
        list_reverse_sort(['a', 'b']) ==> ["b","a"]
        list_sort([[2, 1], [1, 3]]) ==> [[1,3],[2,1]]
        list_sort(list_distinct([1, NULL, 1, 2])) ==> [1,2]
        list_unique([1, 1]) ==> 1
        list_sum(l) ==> 6
        list_sum([]::INT[]) ==> null
        list_avg(l) ==> 2.0
        list_min(l) ==> 1
        list_max(l) ==> 3
        list_aggregate(l, 'sum') ==> 6
        array_to_string(l, '-') ==> "3-1-2"
        list_concat(l, [9]) ==> [3,1,2,9]
        l || [9] ==> [3,1,2,9]
        list_append(l, 9) ==> [3,1,2,9]
        list_prepend(9, l) ==> [9,3,1,2]
        list_slice(l, 2, 3) ==> [1,2]
        list_position(l, 2) ==> 3
        list_position(l, 9) ==> null
        flatten([[1], [2, 3]]) ==> [1,2,3]
        list_extract(l, 1) ==> 3
        list_extract(l, 0) ==> null
        list_reverse(l) ==> [2,1,3]
        list_sort(list_intersect(l, [2, 3, 9])) ==> [2,3]
        len(l) ==> 3
        range(3) ==> [0,1,2]
        range(5, 0, -2) ==> [5,3,1]
        range(3, 3) ==> []
        generate_series(1, 7, 3) ==> [1,4,7]
        generate_series(2, 1, 3) ==> []
        map_keys(MAP {'a': 1}) ==> ["a"]
        map_values(MAP {'a': 1}) ==> [1]
        map_entries(MAP {'a': 1}) ==> [{"key":"a","value":1}]"#,
    );
}

#[test]
fn operators_bind_as_usual() {
    assert_values(
        r#"n // 2 ==> 3
        -n // 2 ==> -3
        7.5 // 2 ==> 3.75
        2 ** 3 ==> 8.0
        2 * 3 ^ 2 ==> 18.0
        -2 ** 2 ==> 4.0
        1 + 2 * 3 - 4 ==> 3
        1 || 2 + 3 ==> "15"
        log(100) ==> 2.0
        log(2, 8) ==> 3.0
        log2(8) ==> 3.0
        round(pi(), 4) ==> 3.1416
        round(tan(1), 6) ==> 1.557408
        round(asin(0.5), 6) ==> 0.523599
        round(acos(0.5), 6) ==> 1.047198
        round(atan(1), 6) ==> 0.785398
        cbrt(8) ==> 2.0
        isnan(n) ==> false
        isfinite(n) ==> true
        trunc(0.299, 2) ==> 0.29
        round_even(2.5, 0) ==> 2.0
        xor(5, 3) ==> 6
        -5::INT ==> -5
        n & 4 ==> 4
        n | 8 ==> 15
        n & 1 = 1 ==> true
        s.lower().replace('o', '0') ==> "hell0 w0rld"
        l.list_transform(lambda x: x + 1).list_sum() ==> 9
        EXTRACT(epoch FROM u - t) ==> 8995184.75
        EXTRACT(epoch FROM t - u) ==> -8995184.75"#,
    );
}

#[test]
fn the_forms_of_flink_and_ksqldb_are_taken() {
    assert_values(
        r#"TIMESTAMPDIFF(DAY, t, u) ==> 104
        TIMESTAMPADD(MINUTE, -30, t) ==> "2026-01-31T22:00:15.25Z"
        DATEADD(MONTHS, n - 6, t) ==> "2026-02-28T22:30:15.25Z"
        TIMESTAMPSUB(HOURS, n, u) ==> "2026-05-15T18:10:00Z"
        date_sub(u, INTERVAL 1 DAY) ==> "2026-05-15T01:10:00Z"
        u + INTERVAL '100' DAY(3) ==> "2026-08-24T01:10:00Z"
        u - INTERVAL '1 02:10' DAY TO MINUTE ==> "2026-05-14T23:00:00Z"
        u + INTERVAL '1-2' YEAR TO MONTH ==> "2027-07-16T01:10:00Z"
        u + INTERVAL -5 MINUTE ==> "2026-05-16T01:05:00Z"
        FLOOR(t TO HOUR) ==> "2026-01-31T22:00:00Z"
        [CEIL(t TO DAY), CEIL(u TO MINUTE)] ==> ["2026-02-01T00:00:00Z","2026-05-16T01:10:00Z"]
        DATE_FORMAT(t, 'yyyy-MM-dd''T''HH:mm:ss.SSSXXX') ==> "2026-01-31T22:30:15.250Z"
        FORMAT_TIMESTAMP(t, 'EEE d MMM h:mm a XXX', 'Asia/Tokyo') ==> "Sun 1 Feb 7:30 AM +09:00"
        TIMESTAMPTOSTRING(1700000000000, 'HH:mm') ==> "22:13"
        PARSE_TIMESTAMP('16.05.26 14:00', 'dd.MM.yy HH:mm', 'Europe/Berlin') ==> "2026-05-16T12:00:00Z"
        STRINGTOTIMESTAMP('1970-01-01T00:00:01.500Z', 'yyyy-MM-dd''T''HH:mm:ss.SSSX') ==> 1500
        TO_TIMESTAMP('20260516', 'yyyyMMdd') ==> "2026-05-16T00:00:00Z"
        TO_TIMESTAMP_LTZ(1500, 3) ==> "1970-01-01T00:00:01.5Z"
        [FROM_UNIXTIME(44), FROM_UNIXTIME(1700000000000)] ==> ["1970-01-01 00:00:44","2023-11-14T22:13:20Z"]
        UNIX_TIMESTAMP('1970-01-02 00:00:00') ==> 86400
        CONVERT_TZ(u, 'UTC', 'Asia/Tokyo') ==> "2026-05-16 10:10:00"
        PROCTIME() > TIMESTAMP '2020-01-01' ==> true
        TRANSFORM(FILTER(os, o => o->v > 1), o => UCASE(o->k)) ==> ["B"]
        list_transform(l, (x, i) -> x * i) ==> [3,2,6]
        STRUCT(a := n)->a ==> 7
        [MAP['a', 1, 'b', 2], MAP('c' := 3), JSON_OBJECT(KEY 'd' VALUE n)] ==> [{"a":1,"b":2},{"c":3},{"d":7}]
        [JSON_VALUE(j, 'lax $.a'), JSON_VALUE(j, '$.b'), JSON_VALUE(j, '$.b[0]' RETURNING INT)] ==> ["x",null,5]
        EXTRACTJSONFIELD(j, '$.b[1].c') ==> "2"
        to_json_string({l}) ==> "{\"l\":[3,1,2]}"
        [SPLIT_INDEX(s, ' ', 1), INITCAP('hELLO big-world'), NVL(z, 'none')] ==> ["world","Hello Big-World","none"]
        [s RLIKE 'w.r', REGEXP(s, '^w'), s ~* 'HELLO'] ==> [true,false,true]
        [ELEMENT_AT(l, 1), LOCATE('o', s, 6)] ==> [3,8]
        [ARRAY_EXCEPT(l, ARRAY[1]), ARRAY_UNION(l, ARRAY[1, 4])] ==> [[3,2],[3,1,2,4]]
        STR_TO_MAP('a=1,b')['a'] ==> "1"
        CAST(l AS ARRAY<INT>) ==> [3,1,2]"#,
    );
}

#[test]
fn an_index_after_a_name_counts_from_zero() {
    assert_values(
        r#"[l[0], (l)[0], l[n - 6], (j::JSON).b[0], (j->'b')[0]] ==> [3,3,1,5,5]
        list_transform([2, 0], i -> l[i]) ==> [2,3]
        list_transform(os, o -> l[o.v]) ==> [1,2]
        list_transform([l], x -> x[0]) ==> [3]
        list_transform(['b', 'a'], x -> os[k = x].v) ==> [2,1]"#,
    );
}

#[test]
fn places_have_bearings_and_cells() {
    assert_values(
        r#"[bearing([0, 0], [1, 0]), bearing([0, 0], [0, -1]), bearing([1, 0], [0, 0])] ==> [90.0,180.0,270.0]
        bearing([1, 2], [1, 2]) ==> null
        round(bearing(point(35, 45), point(35, 135)), 2) ==> 60.16
        [geohash(point(57.64911, 10.40744), 11), geohash('57.64911,10.40744', 2)] ==> ["u4pruydqqvj","u4"]
        [geohash_center('s'), geohash_center('é'), geohash_center('')] ==> [[22.5,22.5],null,null]
        h3({lat: 37.3615593, lon: -122.0553238}, 7) ==> "87283472bffffff"
        h3_h3_to_string(h3_cell_to_parent(h3_latlng_to_cell(37.3615593, -122.0553238, 9), 5)) ==> "85283473fffffff"
        [h3_get_resolution('85283473fffffff'), len(h3_grid_disk('85283473fffffff', 1))] ==> [5,7]
        [round(geo_distance(0, 0, 0, 1), 2), round(geo_distance(0, 0, 0, 1, 'MILES'), 2)] ==> [111.19,69.1]
        st_contains(st_geomfromtext('POLYGON((0 0, 4 0, 4 2, 0 2, 0 0))'), st_point(3, 1)) ==> true"#,
    );
}

#[test]
fn a_value_past_a_limit_ends_the_run_before_its_row() {
    for (expr, words) in cases(
        "repeat(s, 1e9) ==> past the limit of 256 MiB
        lpad(s, 1e9, 'x') ==> past the limit of 256 MiB
        range(1e9) ==> past the limit of 10,000,000 numbers
        list_reduce(range(300), (nest, x) -> [nest]) ==> past the limit of 256 levels
        levenshtein(repeat(s, 1000), repeat(s, 1000)) ==> too long to compare
        regexp_matches(s, repeat(s, 10000)) ==> past the limit of 64 KiB
        regexp_matches(s, '(' || s || '{1000}){1000}') ==> past the limit of 2 MiB
        h3_grid_disk('85283473fffffff', n * 100) ==> past the limit of 100 steps",
    ) {
        run(&format!("SELECT {expr} AS x FROM d")).gives(2, "").says(words);
        run(&format!("SELECT COUNT(*) AS n FROM d WHERE {expr} IS NULL")).gives(2, "").says(words);
    }
}

#[test]
fn a_subquery_for_one_value_may_not_give_several_rows() {
    let (outer, inner) = ("(VALUES (1), (2), (3)) a(k)", "(VALUES (1, 'x'), (4, 'y'), (4, 'z')) b(k, v)");
    let select =
        |condition| run(&format!("SELECT k, (SELECT v FROM {inner} WHERE {condition}) AS v FROM {outer} ORDER BY k"));
    // No outer row asks for the key that has two.
    select("b.k = a.k").gives(0, r#"{"k":1,"v":"x"} {"k":2,"v":null} {"k":3,"v":null}"#);
    select("b.k = 4 ORDER BY v DESC LIMIT 1").gives(0, r#"{"k":1,"v":"z"} {"k":2,"v":"z"} {"k":3,"v":"z"}"#);
    for condition in ["b.k = a.k + 1", "b.k > a.k", "b.k = 4"] {
        select(condition).gives(2, "").says("a subquery that stands for one value gave 2 rows");
    }
}

#[test]
fn an_as_of_join_refuses_numbers_that_it_could_put_out_of_order() {
    let join =
        |left, right| run(&format!("SELECT w FROM (VALUES ({left})) a(v) ASOF JOIN (VALUES {right}) b(w) ON v >= w"));
    join("0.3", "(0.000002), (0.000001), (0.4)").gives(0, r#"{"w":0.000002}"#);
    join("1700000000002", "(1700000000001), (0), (1700000000003)").gives(0, r#"{"w":1700000000001}"#);
    for (left, right) in [("1", "(0.0000002), (0.0000001)"), ("200000000000", "(99000000000)"), ("1e30", "(1)")] {
        join(left, right).gives(2, "").says("scale or round both sides");
    }
}

#[test]
fn what_is_out_of_range_is_null() {
    assert_values(
        r#"[range(1, 2, 0), chr(-1)] ==> [null,null]
        [t + INTERVAL (1e9) YEAR, to_timestamp(1e300), make_date(2026, 2, 30)] ==> [null,null,null]
        [regexp_matches(s, '(' || s), -9223372036854775808 // -1, l[-9223372036854775808]] ==> [null,null,null]"#,
    );
}

#[test]
fn a_constant_that_would_make_every_result_null_is_refused() {
    let lines = r"regexp_matches(s, '(') ==> unclosed group
        s ~ '(?=a)' ==> no regular expression
        regexp_replace(s, 'a', 'b', 'x') ==> no option
        j->'$.a[' ==> no JSON path
        date_diff('fortnight', t, u) ==> not a unit of time
        EXTRACT(fortnight FROM t) ==> not a part of a time
        date_format(t, '%Y') ==> strftime
        t AT TIME ZONE 'Mars' ==> not a time zone
        t + INTERVAL '1.5' MONTH ==> whole numbers
        printf('%q', n) ==> template
        h3(l, 16) ==> from 0 to 15
        split(s, ' ')[0] ==> count from 1
        {n + 1} ==> needs a name
        list_filter(l, n > 1) ==> expected a lambda
        list_transform(l, x -> SUM(x)) ==> aggregate of its variable
        n = 1 & z = 2 ==> AND or OR
        (n = 1) | (z = 2) ==> AND or OR";
    for (expression, words) in cases(lines) {
        run(&format!("SELECT {expression} FROM d")).gives(2, "").says(words);
    }
    let nested = (0..9).fold("1".to_string(), |body, _| format!("list_transform(l, x -> {body})"));
    run(&format!("SELECT {nested} FROM d")).gives(2, "").says("deeper than 8");
    for (start, end) in [("[", "]"), ("{a:", "}"), ("", ".lower()"), ("", "->'a'"), ("", "[1:]"), ("", "**2")] {
        run(&format!("SELECT {}s{} FROM d", start.repeat(5000), end.repeat(5000))).gives(2, "").says("deeper than");
    }
}

#[test]
fn a_lambda_reads_both_sides_of_a_join_and_a_group() {
    let folder = Folder::with(&[("a.json", r#"{"k":1,"l":[1,2,3],"m":10}"#), ("b.json", r#"{"k":1,"least":2}"#)]);
    let join = "docjoin join a.json b.json --on k --where 'len(list_filter(left.l, x -> x >= right.least)) = 2'";
    let select = "--select '[x * left.m + left.l[x - 1] + right.k FOR x IN left.l IF x >= right.least] AS r'";
    folder.run(&format!("{join} {select}")).gives(0, r#"{"r":[23,34]}"#);
    run("SELECT list_transform(a.l, x -> x + a.n * b.n) AS r FROM d a LEFT JOIN d b ON (a.n, a.s) = (b.n, b.s)")
        .gives(0, r#"{"r":[52,50,51]}"#);
    run("SELECT list_transform(ARRAY_AGG(n), x -> x + n + COUNT(*)) AS r FROM d GROUP BY n").gives(0, r#"{"r":[15]}"#);
    // The inner lambda is put in place within the outer one.
    run("SELECT list_transform(l, x -> x + total) AS r FROM (SELECT l, list_sum([2 * x FOR x IN l]) AS total FROM d)")
        .gives(0, r#"{"r":[15,13,14]}"#);
}

#[test]
fn a_step_into_a_constructor_gives_what_it_gives_from_the_built_value() {
    let built = "{a: n, b: {c: l}, a: s, 'x:d': os, e: [os, z]}";
    for built in [built.to_string(), built.replace("x:d", "d")] {
        for steps in [".a", ".b.c[1]", ".d.k", ".e[0][1].v", ".e[1]", ".e[2]", ".none"] {
            let [seen_through, followed] = [built.clone(), format!("coalesce({built})")]
                .map(|value| run(&format!("SELECT o{steps} AS r FROM (SELECT {value} AS o FROM d)")));
            seen_through.gives(0, followed.stdout.trim_end());
        }
    }
}

#[test]
fn a_column_list_takes_the_types_of_other_dialects() {
    let script = "CREATE STREAM e (n TINYINT, s VARCHAR(3), t TIMESTAMP_LTZ(3), l STRING[], j JSON,
        os ARRAY<ROW<k STRING, v DECIMAL(3, 1)>>, z MAP<STRING, ARRAY<INT>>) WITH (source = 'd.json');
        SELECT n, s, t, l, j.b[0] AS b, os[0].k FROM e";
    run(script).gives(0, r#"{"n":7,"s":"Hello world","t":"2026-01-31T22:30:15.25Z","l":["3","1","2"],"b":5,"k":"a"}"#);
}

#[test]
fn months_and_days_follow_the_calendar_of_the_zone() {
    let folder = Folder::with(&[("t.csv", "t,u\n2026-02-28 23:30,2026-03-30 00:10\n")]);
    let select = "t + INTERVAL 2 MONTH AS later, date_diff('day', t, u) AS days, date_diff('hour', t, u) AS hours";
    folder
        .run(&format!("docjoin filter t.csv --timezone Europe/Berlin --select \"{select}\""))
        .gives(0, r#"{"later":"2026-04-28T21:30:00Z","days":30,"hours":696}"#);
}
