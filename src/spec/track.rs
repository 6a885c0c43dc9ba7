//! What a join tracks, so that it writes a row only when the matches change.

use super::{OutputOptions, Select};
use crate::expr::{Expr, Fact, Item, Path, PathStep};
use serde::{Deserialize, Serialize};

/// What a tracked row has beside its documents.
pub const TRACK_FACTS: [(&str, Fact); 2] = [("$event", Fact::Event), ("$since", Fact::Since)];

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Track {
    /// Over the left document: what moves.
    pub key: Expr,
    /// Over the right one: what tells a match from another.
    pub fence: Expr,
    pub dwell_us: Option<i64>,
    pub lost_us: Option<i64>,
}

impl Track {
    /// The versions of one `key` are one fence. Where it is null, a fence is known by all that its `row` holds.
    pub fn fence(key: Option<Expr>, row: Expr) -> Expr {
        let content = Expr::call("::fingerprint", vec![row]);
        key.map_or(content.clone(), |key| Expr::call("coalesce", vec![key, content]))
    }

    /// Has `$event` and `$since` stand for the event's.
    pub fn resolve(expr: &mut Expr) {
        for path in expr.paths_mut() {
            if let Some(&(_, fact)) = TRACK_FACTS.iter().find(|known| path.first_name() == Some(known.0)) {
                *path = Path::new([PathStep::Fact(fact)].into_iter().chain(path.steps.drain(1..)).collect());
            }
        }
    }

    /// The same for all that an output reads. A whole row gets both, before the documents that have these `names`.
    pub fn resolve_in(output: &mut OutputOptions, names: &[String]) {
        let item = |name: &str, expr| Item { expr, alias: Some(name.into()), text: name.into() };
        match &mut output.select {
            Select::Documents => {
                let facts = TRACK_FACTS.iter().map(|&(name, fact)| item(&name[1..], Expr::fact(fact)));
                let side = |name: &String| item(name, Expr::Path(Path::new(vec![PathStep::Name(name.clone())])));
                output.select = Select::Nested(facts.chain(names.iter().map(side)).collect());
            }
            Select::Whole(value) => Self::resolve(value),
            Select::Fields(items) | Select::Nested(items) => {
                for item in items {
                    item.alias = Some(item.name().into());
                    Self::resolve(&mut item.expr);
                }
            }
        }
        output.key.iter_mut().for_each(Self::resolve);
    }
}
