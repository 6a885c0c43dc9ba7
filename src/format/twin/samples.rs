//! Seeded inputs whose documents resemble each other, and damage to them.

use super::{Format, NAMES};
use fastrand::Rng;
use serde_json::{Value, json};

fn pick<'t>(random: &mut Rng, choices: &[&'t str]) -> &'t str {
    choices[random.usize(..choices.len())]
}

/// `form` decides the structure, and `random` the leaves.
fn tree(form: &mut Rng, random: &mut Rng, depth: usize) -> Value {
    match if depth == 0 { 0 } else { form.u8(depth as u8 - 1..8) } {
        0 | 1 => {
            let members = NAMES[..3].iter().map(|&name| (name.to_string(), tree(form, random, depth + 1)));
            let members: Vec<_> = members.collect();
            members.into_iter().filter(|_| random.u8(..8) > 0).collect()
        }
        2 => {
            let item = form.fork();
            (0..random.u8(..4)).map(|_| tree(&mut item.clone(), random, depth + 1)).collect()
        }
        3 | 4 if random.u8(..4) == 0 => "text in a number's place".into(),
        3 | 4 => [json!(random.i16(..)), json!(random.i64(..)), json!(-0.25), json!(1e300), json!(true), json!(null)]
            [random.usize(..6)]
        .clone(),
        _ => pick(
            random,
            &["x", "two words", "é😀", "a\"b\\", "<&>", "l1\nl2", "", " p ", "a,b;c", "seventeen letters."],
        )
        .into(),
    }
}

const INSTANCE: &str = "http://www.w3.org/2001/XMLSchema-instance";
/// The element `N`, where whether it is nil hangs on one part or another.
const NIL_FORMS: [&str; 10] = [
    "<N xsi:nil='true'/>",
    "<N b='1' xsi:nil='1'/>",
    "<N b='1' xsi:nil='false'/>",
    "<N xsi:nil='false' b='1'>2</N>",
    "<N i:nil='true' b='1'/>",
    "<N i:nil='true' b='1' xmlns:i='URI'/>",
    "<N i:nil='0' b='1' xmlns:i='URI'>3</N>",
    "<N i:nil='0' b='1' xmlns:i='u'>3</N>",
    "<N xmlns:i='URI' b='1'><a>1</a><c i:nil='true'/></N>",
    "<N xmlns:i='u' b='1'><a>1</a><c i:nil='true'/></N>",
];

fn element(name: &str, value: &Value) -> String {
    let text = |value: &Value| {
        let text = value.as_str().map_or(value.to_string(), String::from);
        text.replace('&', "&amp;").replace('<', "&lt;").replace('"', "&#34;")
    };
    match value {
        Value::Null => format!("<{name}/>"),
        Value::Number(number)
            if let Some(form) = number.as_i64().and_then(|n| NIL_FORMS.get(n.rem_euclid(20) as usize)) =>
        {
            form.replace('N', name).replace("URI", INSTANCE)
        }
        Value::Array(items) => items.iter().map(|item| element(name, item)).collect(),
        Value::Object(members) => {
            let (mut attributes, mut content) = (String::new(), String::new());
            for (key, member) in members {
                match member {
                    Value::String(_) | Value::Number(_) if key == "b" => {
                        attributes += &format!(" b=\"{}\"", text(member))
                    }
                    Value::Bool(_) => content += "<![CDATA[<r>]]>t<!-- <r/> -->",
                    _ => content += &element(key, member),
                }
            }
            format!("<{name}{attributes}>{content}</{name}>")
        }
        _ => format!("<{name}>{}</{name}>", text(value)),
    }
}

fn row(value: &Value, delimiter: &str) -> String {
    let cell = |name: &&str| match &value[name] {
        Value::String(text) => format!("\"{}\"", text.replace('"', "\"\"")),
        Value::Number(number) => number.to_string(),
        _ => String::new(),
    };
    NAMES[..3].iter().map(cell).collect::<Vec<_>>().join(delimiter)
}

fn frame(value: &Value) -> Vec<u8> {
    bson::serialize_to_vec(value).expect("an object")
}

fn documents(count: usize, random: &mut Rng) -> Vec<Value> {
    let form = random.fork();
    (0..count).map(|_| tree(&mut form.clone(), random, 0)).collect()
}

/// A well-formed input of several documents, in any of the format's layouts.
pub fn stream(format: Format, random: &mut Rng) -> Vec<u8> {
    // Some are long enough for several runs.
    let most = if random.u8(..if format == Format::Xml { 5 } else { 12 }) == 0 {
        150
    } else {
        [16, 16, 30, 90][format as usize]
    };
    let all = documents(random.usize(2..most), random);
    let each = |write: &dyn Fn(&Value) -> String, gap: &str| all.iter().map(write).collect::<Vec<_>>().join(gap);
    let (line_end, gap) = (pick(random, &["\n", "\n", "\r\n"]), pick(random, &["\n", "\n  ", ""]));
    let records = || each(&|value| element("r", value), gap);
    let text = match (format, random.u8(..11)) {
        (Format::Parquet | Format::Arrow, _) => unreachable!("only docjoin's own bytes are scanned for these"),
        (Format::Json, 0) => each(&|value| format!("{value:#}"), "\n"),
        (Format::Json, 1) => format!("[{gap}{}\n]", each(&Value::to_string, &format!(",{gap}"))),
        (Format::Json, 2) => format!("{:#}", json!({"a": 1, "b": {"c": [2], "r": all}, "c": null})),
        (Format::Json, 3) => format!("{}\n", json!({"type": "FeatureCollection", "features": all})).repeat(2),
        (Format::Json, 4) => each(&|value| json!({"b": 1, "r": [value, value]}).to_string(), line_end),
        (Format::Json, 5) => each(&Value::to_string, gap),
        (Format::Json, 6) => each(&|value| json!([value["a"], value["b"], 1]).to_string(), line_end),
        (Format::Json, 7) => {
            let group = |value: &Value| json!({"r": [value, value], "a": value["a"]}).to_string();
            format!("{{\"c\":[{}],\"b\":NaN}}{gap}", each(&group, ",")).repeat(2)
        }
        (Format::Json, 8) => {
            each(&|value| value.to_string().replace("true", "NaN").replace("-0.25", "-Infinity"), line_end)
        }
        (Format::Json, _) => each(&Value::to_string, line_end) + line_end,
        (Format::Xml, 0 | 1) => records(),
        (Format::Xml, 2) => each(&|value| format!("<?xml version=\"1.0\"?>{gap}{}", element("r", value)), line_end),
        (Format::Xml, 3) => format!("<w xmlns='u' a='1'><b>2</b><v>{}</v><c>3</c></w>\n", records()).repeat(2),
        (Format::Xml, 4) => format!("<!DOCTYPE w [<!ENTITY e 'v'>]><w><r>&e;</r><?p <r/>?>{}</w>", records()),
        (Format::Xml, 5) => format!("<w xmlns:i='{INSTANCE}'>{0}<a>1</a></w><w xmlns:xsi='u'>{0}</w>", records()),
        (Format::Xml, 6) => {
            let lists = "<!ATTLIST r b NMTOKENS ' 1  2' c CDATA #FIXED 'x'><!ATTLIST w a CDATA '&#60;'>";
            format!(
                "<!DOCTYPE w [<!ELEMENT w (r|a)*><!ENTITY % p \"{}\">%p;]><w>{}</w>",
                lists.replace('&', "&#38;"),
                records()
            )
        }
        (Format::Xml, 7) => {
            format!("<w>{}<b>1</b></w>", each(&|value| format!("<v>{}<c>1</c></v>", element("r", value)), gap))
        }
        (Format::Xml, _) => format!("<w>{gap}{}{gap}</w>", records()),
        (Format::Bson, 0) => {
            return all.iter().flat_map(|value| frame(&json!({"b": 1, "r": [value], "c": 2}))).collect();
        }
        (Format::Bson, _) => return all.iter().flat_map(frame).collect(),
        (Format::Csv, layout) => {
            let (delimiter, line_end) =
                (pick(random, &[",", ";", "\t", "\t", ", ", "  "]), if layout == 0 { "\r" } else { line_end });
            let head = match layout {
                1 => "Report\n\na,b,c\n",
                2 => "sep=,\n# made, by, \"hand\na,b,c\nUTC,degC,mm\n",
                3 => "#a,b,c,\n#s,m,kg,\n",
                4 => "",
                _ => "a,b,c\n",
            };
            let head = head.replace(',', delimiter).replace('\n', line_end);
            (head + &each(&|value| row(value, delimiter), line_end) + line_end).repeat(random.usize(1..3))
        }
    };
    text.into_bytes()
}

/// One well-formed document.
pub fn document(format: Format, random: &mut Rng) -> Vec<u8> {
    let value = &documents(1, random)[0];
    match format {
        Format::Xml => element("r", value).into_bytes(),
        Format::Bson => frame(value),
        _ => value.to_string().into_bytes(),
    }
}

fn tokens(format: Format) -> &'static str {
    match format {
        Format::Json => "{|}|[|]|\"|\\|,|:|\n| |\n{|0|-|.|e|1e9|\\u00e9|\\ud800|null|\u{feff}|\t|\u{1e}|\"features\":[",
        Format::Xml => {
            "<|>|/|\"|'|&|;|=| |\r\n|<r>|</r>|<b/>|</w>|<!--|-->|--|<![CDATA[|]]>|<?p |?>|&#0;|&#x41;|&e;|\u{fffe}| b='1'|<!DOCTYPE "
        }
        Format::Bson | Format::Parquet | Format::Arrow => {
            "\0|\u{1}|\u{2}|\u{3}|\u{4}|\u{5}\0\0\0\0|\u{8}|\n|\u{b}|\u{f}|\u{10}|\u{13}|\u{7f}"
        }
        Format::Csv => "\"|\"\"|,|;|\t|\n|\r|\r\n| |\u{feff}|a,b,c\n|#|\n#|\n# a, b, c\n|\t\"|\n1\t\"2\t3\n",
    }
}

pub fn damage(format: Format, bytes: &[u8], random: &mut Rng) -> Vec<u8> {
    let (mut bytes, tokens) = (bytes.to_vec(), tokens(format).split('|').collect::<Vec<_>>());
    for _ in 0..random.u8(..4) {
        let at = random.usize(..=bytes.len());
        let token = pick(random, &tokens).as_bytes();
        let (removed_bytes, added) = match random.u8(if format == Format::Bson { 0..6 } else { 2..12 }) {
            0..=2 => (token.len(), token.to_vec()),
            3 | 4 => (1, vec![random.u8(..)]),
            5 => (1 << random.u8(..11), Vec::new()),
            6 => (1, Vec::new()),
            7 => (0, bytes[random.usize(..=at)..at].iter().take(40).copied().collect()),
            _ => (0, token.to_vec()),
        };
        bytes.splice(at..bytes.len().min(at + removed_bytes), added);
    }
    bytes
}
