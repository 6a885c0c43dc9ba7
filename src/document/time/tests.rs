use super::*;

fn reader(format: &str, zone: &str) -> TimeReader {
    let format = if format.is_empty() { TimeFormat::Any } else { TimeFormat::parse(format).unwrap() };
    TimeReader { format, zone: parse_zone(zone).unwrap() }
}

fn read(format: &str, zone: &str, text: &str) -> Result<String, TimeFault> {
    reader(format, zone).read_us(Value::text(text)).map(|time_us| to_text(time_us.unwrap()))
}

#[test]
fn every_spelling_of_one_instant() {
    let spellings = [
        "2026-05-16T12:00:00Z",
        "2026-05-16 14:00",
        "2026-05-16 14:00:00 +0200 CEST",
        "2026-05-16 14:00:00.000 +0200 CEST m=+0.000012",
        "2026-05-16 15:00:00 +0300 +03",
        "2026-05-16 12:00:00 UTC",
        "2026-05-16 21:00 JST",
        "2026-05-16 08:00:00 America/New_York",
        "2026-05-16T14:00:00 +02:00",
        "2026-05-16 17:30 UTC+5:30",
        "2026/5/16 2:00 PM",
        "2026.05.16 14:00:00",
        "2026-W20-6T12:00:00Z",
        "2026W206T14:00",
        "2026-136T12:00:00Z",
        "16.05.2026 14:00",
        "16.5.2026, 14:00:00",
        "16. 5. 2026 14:00 MESZ",
        "16.05.26 14:00",
        "Sat, 16 May 2026 14:00:00 CEST",
        "Sat, 16 May 2026 07:00:00 CDT",
        "Sat, 16 May 26 12:00:00 GMT",
        "Saturday, 16-May-26 12:00:00 GMT",
        "16 May 2026 05:00 -0700 (PDT)",
        "Sat May 16 14:00:00 CEST 2026",
        "Sat May 16 12:00:00 +0000 2026",
        "Sat May 16 2026 14:00:00 GMT+0200 (Central European Summer Time)",
        "16/May/2026:14:00:00 +0200",
        "May 16th, 2026 at 2:00 p.m.",
    ];
    for text in spellings {
        assert_eq!(read("", "Europe/Berlin", text).as_deref(), Ok("2026-05-16T12:00:00Z"), "{text}");
    }
}

#[test]
fn days_and_their_ends() {
    for text in
        ["2026-05-15T24:00:00Z", "2026-05-15 24:00", "2026-05-16Z", "2026-05-16+00:00", "16.05.2026", "2026-136"]
    {
        assert_eq!(read("", "UTC", text).as_deref(), Ok("2026-05-16T00:00:00Z"), "{text}");
    }
    assert_eq!(read("", "UTC", "2026-05-16-05:00").as_deref(), Ok("2026-05-16T05:00:00Z"));
    assert_eq!(read("", "UTC", "2026-05").as_deref(), Ok("2026-05-01T00:00:00Z"));
    for text in
        ["2026-05-15T24:00:01Z", "2026-02-30", "1.2.10", "10.11.12.13", "May 16", "16 May 26", "2026-05-16 draft"]
    {
        assert_eq!(read("", "UTC", text), Err(TimeFault::Unknown), "{text}");
    }
}

#[test]
fn a_name_with_several_meanings_needs_the_zone() {
    let text = "2026-05-16 14:00 IST";
    assert!(read("", "UTC", text).unwrap_err().is_ambiguity());
    assert!(read("", "Europe/London", text).unwrap_err().is_ambiguity());
    assert_eq!(read("", "Asia/Kolkata", text).as_deref(), Ok("2026-05-16T08:30:00Z"));
    assert_eq!(read("", "Europe/Dublin", text).as_deref(), Ok("2026-05-16T13:00:00Z"));
    assert_eq!(read("", "Asia/Dhaka", "2026-05-16 14:00 BST").as_deref(), Ok("2026-05-16T08:00:00Z"));
    assert_eq!(read("", "Asia/Shanghai", "Sat, 16 May 2026 14:00:00 CST").as_deref(), Ok("2026-05-16T06:00:00Z"));
    assert!(matches!(read("", "UTC", "Sat, 16 May 2026 14:00:00 XYZT"), Err(TimeFault::ZoneName { .. })));
    assert_eq!(read("%d/%m/%Y %H:%M %Z", "UTC", "16/05/2026 14:00 CEST").as_deref(), Ok("2026-05-16T12:00:00Z"));
}

#[test]
fn short_and_missing_years() {
    assert_eq!(read("%d/%m/%Y", "UTC", "16/05/26").as_deref(), Ok("2026-05-16T00:00:00Z"));
    assert_eq!(read("%d/%m/%Y", "UTC", "16/05/99").as_deref(), Ok("1999-05-16T00:00:00Z"));
    assert_eq!(read("%Y-%m-%d", "UTC", "0001-01-01").as_deref(), Ok("0001-01-01T00:00:00Z"));
    let now_s = Timestamp::now().as_second();
    for days_back in [0, 1, 100, 363] {
        let time = Timestamp::from_second(now_s - days_back * 86_400).unwrap();
        let text = time.strftime("%b %e %H:%M:%S").to_string();
        for format in ["", "%b %e %H:%M:%S"] {
            assert_eq!(read(format, "UTC", &text), Ok(time.to_string()), "{text}");
        }
    }
}

#[test]
fn serial_dates_are_local_days() {
    assert_eq!(read("excel", "UTC", "46158").as_deref(), Ok("2026-05-16T00:00:00Z"));
    assert_eq!(read("excel", "Europe/Berlin", "46158.5972222222").as_deref(), Ok("2026-05-16T12:20:00Z"));
    assert_eq!(read("excel", "UTC", "46158.59722").as_deref(), Ok("2026-05-16T14:20:00Z"));
    assert_eq!(read("excel", "UTC", "1").as_deref(), Ok("1900-01-01T00:00:00Z"));
    assert_eq!(read("excel", "UTC", "61").as_deref(), Ok("1900-03-01T00:00:00Z"));
}

#[test]
fn a_stamp_names_a_pattern_that_reads_it() {
    for text in ["20260516", "2026051600", "202605160000", "20260516000000", "2605160000", "260516000000"] {
        let Err(TimeFault::Stamp(pattern)) = read("", "UTC", text) else { panic!("{text}") };
        assert_eq!(read(pattern, "UTC", text).as_deref(), Ok("2026-05-16T00:00:00Z"), "{text}");
    }
    assert_eq!(read("", "UTC", "1701010000").as_deref(), Ok("2023-11-26T14:46:40Z"));
    assert_eq!(read("", "UTC", "1901010100").as_deref(), Ok("2030-03-29T10:21:40Z"));
}

#[test]
fn clocks() {
    let minutes = |text: &str| clock_us(text.as_bytes()).map(|clock_us| clock_us / 60_000_000);
    assert_eq!(
        ["7:05:00", "07:05", "25:10:00", "12:05 AM", "7:05pm"].map(minutes),
        [425, 425, 1510, 5, 1145].map(Some)
    );
    assert_eq!(["7:5", "7:65", "13:00 PM", "a:bc", "10:20:30:40"].map(minutes), [None; 5]);
}

/// Every steady series through the night that Berlin's clocks go back, in both directions.
#[test]
fn the_repeated_hour_keeps_a_series_moving() {
    let (berlin, change_s) = (reader("", "Europe/Berlin"), 1_792_890_000);
    for (step_s, stations, newest_first) in [1, 60, 600, 900, 1800, 3600]
        .into_iter()
        .flat_map(|step_s| [(step_s, 1, false), (step_s, 3, false), (step_s, 1, true), (step_s, 2, true)])
    {
        let mut times_s: Vec<i64> = (change_s - 3 * 3600..change_s + 3 * 3600).step_by(step_s).collect();
        if newest_first {
            times_s.reverse();
        }
        let mut recent = Recent::default();
        for time_s in times_s.into_iter().flat_map(|time_s| vec![time_s; stations]) {
            let text = berlin.zone.to_datetime(Timestamp::from_second(time_s).unwrap()).to_string();
            let instants = berlin.read(Value::text(&text), Notation::default()).unwrap().unwrap();
            assert_eq!(recent.choose_us(instants, None), time_s * 1_000_000, "{text}, every {step_s} s");
            recent.push(time_s * 1_000_000, 1);
        }
    }
}
