//! Other tools' words for an option, and docjoin's.

use crate::message::{Message, Setting, message};

/// What to give `command` in place of the flag that was `typed`.
pub fn synonym_advice(command: &str, typed: &str) -> Option<Message> {
    use Setting::*;
    let (is_join, is_filter) = (matches!(command, "join" | "enrich"), command == "filter");
    Some(match typed {
        _ if !is_join && !is_filter => return None,
        "--key" | "--keys" | "--by" | "--using" | "-k" if is_join => message!("equal keys are ", On.with("PATH")),
        "--left-on" | "--right-on" | "--left-key" | "--right-key" if is_join => {
            message!("equal keys are ", On.with("LEFT_PATH=RIGHT_PATH"))
        }
        "--radius" | "--distance" if is_join => {
            message!("a greatest distance is ", Near, ", as in ", Near.with("100m"))
        }
        "--window" | "--tolerance" if is_join => {
            message!("a greatest time apart is ", Within, ", as in ", Within.with("60s"))
        }
        "--how" | "--left" | "--right" | "--outer" | "--full" | "--anti" | "--semi" if is_join => {
            message!("the kind of join is ", JoinType, ", as in ", JoinType.with("left"))
        }
        "--left-where" | "--right-where" | "--filter" if is_join => {
            message!("a condition on one input is ", Keep.of("left"), " or ", Keep.of("right"))
        }
        "--where" | "--filter" if is_filter => message!("a condition is ", Keep.with("EXPR")),
        "--key" | "--unique" | "--distinct" | "-k" if is_filter => {
            message!("repeats are dropped by ", DedupKey.with("PATH"))
        }
        "--radius" | "--near" if is_filter => message!("for duplicates it is ", DedupRadius),
        "--window" | "--within" if is_filter => message!("for duplicates it is ", DedupWindow),
        "--fields" | "--project" => message!("fields are chosen by ", Select.with("a, b.c AS d")),
        "--lat" | "--lon" => message!("a place in two fields is ", Place.with("LAT,LON")),
        "--no-header" | "--header" => message!("a CSV file with no header takes ", Columns.with("a,b,c")),
        "--output-format" | "--csv" | "--json" | "--xml" | "-f" => {
            message!("the output's format is ", OutputFormat, ", and an input's is ", Format)
        }
        _ => return None,
    })
}
