//! What becomes of a document with a value that is not what the job needs, and what the user is told.

use super::Dissection;
use crate::document::column::{Column, Defect, Need, is_mark};
use crate::document::number::Number;
use crate::document::separators::Marks;
use crate::document::time::{TimeFault, TimeReader};
use crate::expr::Finding;
use crate::format::{Fault, Found, Reason};
use crate::message::{Message, Setting, message};

/// The documents of one batch whose value at one path counts as null.
#[derive(Debug, Clone)]
pub struct Unreadable {
    pub path: String,
    pub count: u64,
    /// Where the first of them starts, and what it had.
    pub at: usize,
    pub example: Message,
}

/// How to have a column's times read.
fn time_advice(column: &Column, fault: &TimeFault, finding: &Finding) -> Message {
    let with_format = |format: &str| match column.is_time {
        true => Setting::TimeFormat.with(format).into(),
        false => message!("timestamp(", &column.name, ", '{format}')"),
    };
    fault.explain(finding.value.value(), &with_format)
}

fn decimal_advice() -> Message {
    let [comma, point] = [",", "."].map(|mark| Setting::Decimal.with(mark));
    message!("give ", comma, " for a decimal comma, or ", point, " for a point")
}

fn example(column: &Column, finding: &Finding) -> Message {
    let (value, name) = (finding.value.value(), &column.name);
    let has_separators = Number::of(value).is_none() && Marks::of(value.plain().value().data) != Marks::Neither;
    let advice = match (column.need, TimeReader::default().read_us(value)) {
        (Need::Time, Err(fault)) if !is_mark(value) => message!("; ", time_advice(column, &fault, finding)),
        (Need::Order, _) => message!("; to order it as text, write CAST({name} AS TEXT)"),
        _ if has_separators => message!("; ", decimal_advice()),
        _ => Message::default(),
    };
    message!("{name} is ", value.excerpt(), ", which is not ", column.expectation(), " and counts as null", advice)
}

impl Dissection<'_> {
    /// Counts the document's unreadable values. One that could mean two things takes the document back, since a guess
    /// could give a wrong row.
    #[cold]
    pub(super) fn heed_findings(&mut self, found: &Found) {
        let (dissector, findings) = (self.recorder.dissector, self.interpreter.take_findings());
        let at = self.in_block(&found.range).start;
        let ambiguity = findings.iter().find_map(|finding| {
            let column = &dissector.columns[finding.column];
            match &finding.defect {
                Defect::Unreadable => None,
                Defect::Time(fault) => {
                    Some((Reason::Time, message!("at ", &column.name, ", ", time_advice(column, fault, finding))))
                }
                Defect::Separator => {
                    let (name, value, advice) = (&column.name, finding.value.value().excerpt(), decimal_advice());
                    let doubt = "and the file does not show whether that has a fraction or thousands";
                    Some((Reason::Malformed, message!("{name} is {value}, {doubt}; ", advice)))
                }
            }
        });
        if let Some((reason, message)) = ambiguity {
            let was_passed = self.batch.candidates.pop_if(|last| last.1.start == at).is_some();
            let was_refused = self.batch.faults.pop_if(|last| last.range.start == at).is_some();
            self.batch.filtered -= u64::from(!was_passed && !was_refused);
            let fault =
                Fault { range: found.range.clone(), truncated: false, reason, message, fatal: !dissector.is_followed };
            return crate::format::Receiver::fault(self, fault);
        }
        for finding in &findings {
            let column = &dissector.columns[finding.column];
            match self.batch.unreadable.iter_mut().find(|known| known.path == column.name) {
                Some(known) => known.count += 1,
                None => self.batch.unreadable.push(Unreadable {
                    path: column.name.clone(),
                    count: 1,
                    at,
                    example: example(column, finding),
                }),
            }
        }
    }
}
