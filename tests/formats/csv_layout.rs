//! The lines of a CSV file that are no rows of data, and the rows that only look like them.

use crate::harness::{Live, filter, once, program};

const ROWS: &str = "2026-05-16 14:00,4.5,0\n2026-05-16 14:10,21.5,0.2\n";
const FIRST: &str = r#"{"time":"2026-05-16 14:00","temp":"4.5","rain":"0"}"#;
const SECOND: &str = r#"{"time":"2026-05-16 14:10","temp":"21.5","rain":"0.2"}"#;

/// What loggers and portals write above those rows, and the words of the note.
const HEADS: [(&str, &str); 20] = [
    ("# logger 7, north field, 10 min\ntime,temp,rain\n", "comment"),
    ("#station,north,v2\n#\n## a 5\" gauge, \"open\ntime,temp,rain\n", "comment"),
    ("time,temp,rain\n# local time, in the shade, by hand\n", "comment"),
    ("# by hand\n#time,temp,rain\n", "comment"),
    ("# logger 7, north field, 10 min\n# time, temp, rain\n", "comment"),
    ("#time,temp,rain\n#UTC,degC,mm\n", "units"),
    ("time,temp,rain\nUTC,degC,mm\n", "units"),
    ("time,temp,rain\n,°C,\n", "units"),
    ("time,temp,rain\n-,[deg. Celsius],(l/m²)\n", "units"),
    ("time,temp,rain\nUTC,degree_C,1e-3\n", "units"),
    ("time,temp,rain\n20d,14n,14n\n", "units"),
    ("time,temp,rain\n#date,#indicator+temp,\n", "units"),
    ("time,temp,rain\nZeitpunkt,Lufttemperatur,Niederschlag\n", "units"),
    ("time,temp,rain\ndatetime,float,float\n", "units"),
    (
        "time,temp,rain\nWhen?,How warm?,How wet?\n\"{\"\"ImportId\"\":\"\"a\"\"}\",\"{\"\"ImportId\"\":\"\"b\"\"}\",\"{\"\"ImportId\"\":\"\"c\"\"}\"\n",
        "2 row(s)",
    ),
    (
        "\"TOA5\",\"hut\",\"CR6\",\"81\",\"Std.1\",\"CPU:a\",\"77\",\"T\"\n\"time\",\"temp\",\"rain\"\n\"TS\",\"Deg C\",\"mm\"\n\"\",\"Avg\",\"Tot\"\n",
        "2 row(s)",
    ),
    ("TOA5,hut,81\ntime,temp,rain\nTS,Deg C,mm\n,Smp,Smp\n", "title"),
    ("Clock,,Gauges\ntime,temp,rain\n", "title"),
    ("sep=,\ntime,temp,rain\n", ""),
    ("time,temp,rain,\n", ""),
];

/// The values of one column, with no quotes.
#[track_caller]
fn column(text: &str, name: &str) -> String {
    let outcome = filter("in.csv", text, &[]);
    assert_eq!(outcome.status, 0, "{text}{}", outcome.stderr);
    let cell = |row: &str| {
        let row: serde_json::Value = serde_json::from_str(row).unwrap();
        row.get(name).unwrap_or_else(|| panic!("no {name} in {row} from {text}")).as_str().unwrap_or("").to_string()
    };
    outcome.text().lines().map(cell).collect::<Vec<_>>().join("|")
}

#[test]
fn what_comes_above_the_rows_is_passed_over_with_a_note_and_again_where_files_are_joined() {
    let clean = format!("{FIRST} {SECOND}");
    for (head, note) in HEADS {
        for (delimiter, line_end) in [(",", "\n"), (";", "\r\n"), ("\t", "\n")] {
            let text = format!("{head}{ROWS}").replace(',', delimiter).replace('\n', line_end);
            println!("{text}");
            filter("in.csv", &text, &[]).gives(0, &clean).says(note);
            filter("in.csv", text.repeat(30), &[]).gives(0, &[&*clean; 30].join(" "));
        }
    }
}

#[test]
fn a_live_input_may_pause_after_any_line() {
    for (head, _) in HEADS {
        println!("{head}");
        let mut live = Live::start(&["--format", "csv"]);
        for line in head.split_inclusive('\n') {
            live.send(line);
            // Long enough to count as a pause. If it does not, the test is only weaker.
            std::thread::sleep(std::time::Duration::from_millis(80));
        }
        for (line, row) in ROWS.split_inclusive('\n').zip([FIRST, SECOND]) {
            live.send(line).expect(row);
        }
    }
    Live::start(&["--format", "csv"]).send("name,city\nAnn,Rome\n").expect(r#"{"name":"Ann","city":"Rome"}"#);
    let mut live = Live::start(&["--format", "csv"]);
    live.send("id\tname\n1\t\"open\n2\tb\n").expect(r#"{"id":"1","name":"\"open"}"#).expect(r#"{"id":"2","name":"b"}"#);
}

#[test]
fn comments_may_be_many_and_anywhere() {
    let preamble = "# a line, of a licence; \"quoted\n".repeat(200);
    assert_eq!(column(&format!("{preamble}time,temp,rain\n{ROWS}"), "temp"), "4.5|21.5");
    for comment in [
        "#",
        "#end",
        "# battery, changed, today",
        "# a 5,\"gauge",
        "#2026-05-16 14:05,9.9,0",
        "# gap,,",
        "\"# gap, long\",,",
    ] {
        let text = format!("time,temp,rain\n{ROWS}{comment}\n{ROWS}{comment}");
        assert_eq!(column(&text, "temp"), "4.5|21.5|4.5|21.5");
        assert_eq!(filter("in.csv", text, &[]).says("comment").stderr.lines().count(), 1);
    }
    assert_eq!(column("# who, where\nname,city\nAnn,Rome\n# moved, twice\nBo,Oslo\n", "city"), "Rome|Oslo");
    filter("in.csv", "# by hand\n1,2\n# more\n3,4\n", &["--columns", "a,b", "--select", "a"])
        .gives(0, r#"{"a":"1"} {"a":"3"}"#);
    filter("in.csv", "# nothing yet\n", &[]).gives(0, "").says("only comment");
}

#[test]
fn data_that_starts_with_a_hash_is_kept() {
    for (text, name, cells) in [
        ("id,name\n#12,ann\n#13,bo\n", "id", "#12|#13"),
        ("# by hand\nid,name\n11,al\n#12,ann\n#A7,bo\n#N/A,cy\n", "id", "11|#12|#A7|#N/A"),
        ("fg,bg\n#ff0000,#ffffff\n", "fg", "#ff0000"),
        ("colour\n#ff0000\n#abc\n", "colour", "#ff0000|#abc"),
        ("tag,other\n#rust,#cargo\n#go,#gopher\n", "tag", "#rust|#go"),
        ("#tag,owner\n#rust,ann\ngo,bo\n", "tag", "#rust|go"),
        ("metric,n\n# of users,5\n#1 seller,6\n#big one,7\n", "n", "5|6|7"),
        ("id,note\n#12,\"two\n# lines\"\n", "note", "two\n# lines"),
        ("id,note\n\"# 1\",a\n", "id", "# 1"),
        ("#12,ann\n#13,bo\n", "column1", "#12|#13"),
        ("#,name\n1,ann\n", "#", "1"),
        ("#\tname\n1\tann\n", "#", "1"),
        ("# of rooms,kind\n3,flat\n", "# of rooms", "3"),
        ("#name,city\nAnn,Rome\nBo,Oslo\n", "name", "Ann|Bo"),
    ] {
        assert_eq!(column(text, name), cells, "{text}");
    }
    filter("in.csv", "id,a,b\n#11,1,2\n#12,3\n#13,5,6\n", &["--select", "a"]).gives(1, r#"{"a":"1"} {"a":"5"}"#);
}

#[test]
fn a_first_row_of_missing_marks_or_odd_words_is_data() {
    for first in ["NA,NA,NA", "x,MM,MM", "-,-,-", "x,n/a,null", "Ann,Absent,Sick", "x,T,M", "shirt,m,l", "x,,pending"] {
        let text = format!("who,a,b\n{first}\ny,1,2\nz,3,4\n");
        assert_eq!(column(&text, "who").split('|').count(), 3, "{first}");
    }
    assert_eq!(column("t,a\nNA,MM\n2026-05-16,1\n", "a"), "MM|1");
    assert_eq!(column("from,to\nkg,lb\nm,ft\nl,gal\n", "to"), "lb|ft|gal");
    assert_eq!(column("wait,limit\n5s,10s\n30s,20s\n", "wait"), "5s|30s");
    let kept = filter("in.csv", "a,b\nkg,mm\n1,2\n", &["--columns", "a,b", "--select", "a"]);
    kept.gives(0, r#"{"a":"kg"} {"a":"1"}"#);
}

#[test]
fn labels_are_found_where_the_first_column_is_text() {
    for text in [
        "a,temp\nplace,°C\nx,4\n",
        "a,depth\nWhere,How deep (m)\nx,4\n",
        "a,depth,n\nSite,Depth of sample,Cells seen\nx,4,5\n",
        "a,b\n#org,#sector\nx,Health\n",
        "a,b\nWho?,Where?\n\"{\"\"ImportId\"\":1}\",\"{\"\"ImportId\"\":2}\"\nx,Rome\n",
        "#a    LAT  LON  YY\n#text deg  deg  yr\nx     1.5  2.5  26\n",
    ] {
        assert_eq!(column(text, "a"), "x");
    }
}

#[test]
fn numbers_in_any_locale_tell_units_and_headers_from_data() {
    assert_eq!(column("ort;temp\n;°C\nUlm;3,5\nJena;-0,4\n", "temp"), "3,5|-0,4");
    assert_eq!(column("shop,total\n,USD\na,\"1,250.50\"\n", "total"), "1,250.50");
    assert_eq!(column("1,5;2,5\n3,5;4,5\n", "column2"), "2,5|4,5");
}

#[test]
fn columns_set_apart_by_spaces_are_read_but_a_column_of_phrases_is_not_split() {
    let buoy = "#YY  MM DD WSPD GST\n#yr  mo dy m/s  m/s\n2026 05 16  3.0  MM\n2026 05 17 11.5 14.0\n";
    assert_eq!((column(buoy, "YY"), column(&buoy.repeat(2), "GST")), ("2026|2026".into(), "MM|14.0|MM|14.0".into()));
    assert_eq!(column("Date of sale\n16 May 2026\n17 May 2026\n", "Date of sale"), "16 May 2026|17 May 2026");
    assert_eq!(column("phone\n020 7946 0958\n020 7946 0959\n", "phone"), "020 7946 0958|020 7946 0959");
    filter("in.txt", "a  b\nx \"y z\"\n", &["--delimiter", "space"]).gives(0, r#"{"a":"x","b":"y z"}"#);
}

#[test]
fn a_delimiter_may_end_the_header_or_the_rows_alone() {
    for text in [
        "id;v;\n1;4\n2;5\n",
        "id;v\n1;4;\n2;5;\n",
        "id;v;;\n1;4;\n2;5\n",
        "id;v;eor\n1;4\n2;5\n",
        "id;v\n1;4;eor\n2;5;eor\n",
    ] {
        assert_eq!(filter("in.csv", text, &[]).gives(0, r#"{"id":"1","v":"4"} {"id":"2","v":"5"}"#).stderr, "");
    }
    assert_eq!(column("ID;  V;eor\n      3;  -0.5;eor\n     44;  12.0;eor\n", "ID"), "3|44");
    assert_eq!(column("name,city,\nAnn,Rome\n", "city"), "Rome");
    assert_eq!(column("name,city\nAnn,Rome,\n", "city"), "Rome");
    filter("in.csv", "id;v\n1;4;\n2;5;6\n3;7;\n", &["--select", "id"]).gives(1, r#"{"id":"1"} {"id":"3"}"#);
}

#[test]
fn a_stray_quote_in_a_tab_separated_cell_is_text() {
    for names in [
        &["\"Big\" pipe", "12\" pipe", "tap"][..],
        &["\"open", "tap", "12\""],
        &["tap", "\"open", "\"open too", "\""],
        &["tap", "tap", "\"last"],
    ] {
        for (before, after) in [("7\t", ""), ("x\t", "\t7"), ("", "\tx")] {
            let head = format!(
                "{}name{}\n",
                if before.is_empty() { "" } else { "a\t" },
                if after.is_empty() { "" } else { "\tb" }
            );
            let rows: String = names.iter().map(|name| format!("{before}{name}{after}\n")).collect();
            assert_eq!(column(&format!("{head}{}", rows.repeat(20)), "name"), vec![names.join("|"); 20].join("|"));
        }
    }
    assert_eq!(column("id\t\"name\n1\ta\n2\tb\"\n", "id"), "1|2");
    assert_eq!(column("a\tb\tc\n1\t\"x\t5\"\n2\ty\tz\n", "c"), "5\"|z");
}

#[test]
fn tab_separated_cells_that_are_really_quoted_stay_whole() {
    for cell in ["a\tb", "a\nb", "say \"hi\"", "a\tb\nc \"d\"", "a\nb\tc", "a\n\nb\n"] {
        let quoted = format!("\"{}\"", cell.replace('"', "\"\""));
        assert_eq!(column(&format!("id\tnote\n1\t{quoted}\n2\tx\n"), "note"), format!("{cell}|x"));
        assert_eq!(column(&format!("note\tid\n{quoted}\t1\nx\t2\n"), "note"), format!("{cell}|x"));
    }
    assert_eq!(column("\"a\"\t\"b\"\n\"x\"\t\"y\nz\tw\"\n", "b"), "y\nz\tw");
    assert_eq!(column("a\t\"b\nc\"\td\n1\t2\t3\n", "b\nc"), "2");
}

#[test]
fn a_file_with_no_header_keeps_its_first_row() {
    for text in [
        "1,2026-05-16 14:00,4.5\n2,2026-05-16 14:10,5.5\n",
        "cab1,CSH,3.50\ncab2,CRD,27.00\n",
        "1,2,3\n4,5,6\n",
        "Product A,10,20\nProduct B,7,5\n",
        "a,1,2,3\nb,4,5,6\n",
        "2019,2020\n2018,2021\n",
        "2019,5.5\n2020,6.5\n",
        "1,NA,err\n2,4.5,7\n",
        "1,,\n2,3,4\n3,4,5\n",
        "ann,34\n",
        "1001\n1002\n",
        "cab1,north\ncab2,south\n",
        "Ann,ann@example.org\nBo,bo@example.org\n",
        "Ann,F\nBo,M\nCy,F\nDi,F\n",
        "\"May 16, 2026\",rain\n\"May 17, 2026\",sun\n",
    ] {
        let outcome = filter("in.csv", text, &[]);
        assert!(outcome.stderr.contains("--columns"), "{text}");
        let rows = outcome.text().lines().filter(|row| row.starts_with("{\"column1\":"));
        assert_eq!((outcome.status, rows.count()), (0, text.lines().count()), "{text}");
    }
    assert_eq!(column("Report\n\n1,2\n3,4\n", "column1"), "1|3");
    once("in.csv", "Ann,Rome\nBo,Oslo\n", &[]).says("took 'Ann, Rome' for the header");
}

#[test]
fn a_header_of_years_or_numbers_or_with_a_name_missing_is_a_header() {
    for (text, name, cells) in [
        ("country,2019,2020\nPeru,1.5,2.5\nChad,1500,2100\n", "2020", "2.5|2100"),
        ("Land,2020\nPeru,33\nChad,17\n", "2020", "33|17"),
        ("2019,2020\n1,2\n", "2020", "2"),
        ("Land,2019,2020,Summe\nPeru,1,2,3\n", "2020", "2"),
        ("Land,2020-01-22,2020-01-23\nPeru,0,2\n", "2020-01-23", "2"),
        ("region,1,2,3\nnorth,10,20,30\n", "2", "20"),
        ("Probe,400,410,420\nA,0.1,0.5,0.2\n", "410", "0.5"),
        (",0,1\n0,0.5,0.25\n1,0.1,0.7\n", "1", "0.25|0.7"),
        (",x\n1,0.5\n2,0.7\n", "x", "0.5|0.7"),
        ("\"x\",\"y\"\n\"1\",5,6\n\"2\",7,8\n", "x", "5|7"),
        ("q1,q2\na1,b2\n", "q2", "b2"),
        ("name,type\nname,text\nid,int\n", "type", "text|int"),
    ] {
        assert_eq!(column(text, name), cells, "{text}");
    }
}

#[test]
fn a_script_is_told_of_its_own_options() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("in.csv"), "1,2\n3,4\n").unwrap();
    let script = "CREATE STREAM s WITH (source = 'in.csv'); SELECT column2 FROM s";
    let mut command = std::process::Command::new(program().get_program());
    let output = command.current_dir(&folder).args(["run", "-e", script]).output().unwrap();
    assert_eq!(output.stdout, b"{\"column2\":\"2\"}\n{\"column2\":\"4\"}\n");
    assert!(String::from_utf8_lossy(&output.stderr).contains("name them with columns"));
}

#[test]
fn a_first_row_of_codes_is_data() {
    assert_eq!(column("line\nS1\n10\n2\nU2\n100\n", "line"), "S1|10|2|U2|100");
    assert_eq!(column("size,price\nS,free\n38,5\n40,6\n", "size"), "S|38|40");
    assert_eq!(column("route,stops\nN1,n/a\n10,5\n12,6\n", "route"), "N1|10|12");
    assert_eq!(column("S1,ok,open\nS2,3,open\nS3,4,shut\n", "column1"), "S1|S2|S3");
}

#[test]
fn one_column_of_decimal_commas_is_not_split() {
    assert_eq!(column("Preis\n1,5\n2\n2,5\n", "Preis"), "1,5|2|2,5");
}

#[test]
fn a_zeek_log_has_its_header_among_its_settings() {
    let log = "#separator \\x09\n#set_separator\t,\n#empty_field\t(empty)\n#unset_field\t-\n#path\tconn\n\
        #open\t2026-05-16-14-00-00\n#fields\tts\tuid\tp\n#types\ttime\tstring\tport\n\
        1778940000.5\tCa\t80\n1778940001.5\tCb\t443\n#close\t2026-05-16-15-00-00\n";
    assert_eq!(column(log, "uid"), "Ca|Cb");
}

#[test]
fn words_above_words_are_taken_for_a_header_only_with_a_note() {
    for text in
        ["ann,Rome\nBo,Oslo\n", "ANN,Rome\nBo,Oslo\n", "Ann,Mexico City\nBo,Oslo\n", "A,Rome\nB,Oslo\n", "x,y\nz,w\n"]
    {
        assert!(filter("in.csv", text, &[]).stderr.contains("--columns"), "{text}");
    }
    assert_eq!(filter("in.csv", "name,city\nAnn,Rome\n", &[]).stderr, "");
}
