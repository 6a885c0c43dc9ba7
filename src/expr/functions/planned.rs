//! The functions with which planning makes rows and keys, and those that it takes out.

use super::{Function, MANY, function};
use crate::document::{Builder, Datum, HEAD_BYTES, Kind, Members, Value, may_repeat, pack};
use crate::expr::Expr;
use crate::expr::casts::int;
use crate::failure::fail;
use std::borrow::Cow;

pub(super) static FUNCTIONS: &[Function] = &[
    function("::object", [0, MANY], |a, _| Some(object(a))),
    function("::without", [1, MANY], |a, _| edited(a[0], |is_named| (!a[1..].iter().any(is_named)).then_some(None))),
    function("::renamed", [3, 3], |a, _| edited(a[0], |is_named| Some(is_named(&a[1]).then_some(a[2].data)))),
    // The whole numbers from one to the other, which `UNNEST` counts through with no list of them.
    function("::series", [2, 2], |a, _| {
        Some(Datum::owned(Kind::Opaque, [int(a[0])?, int(a[1])?].map(i64::to_le_bytes).concat()))
    }),
    // What a join files a value under when null is to find null.
    function("::key", [1, 1], |a, _| {
        let is_plain = !a[0].plain().value().is_null() && a[0].kind != Kind::Array;
        Some(Datum::from(if is_plain { a[0] } else { Value::text("") }).into_owned())
    }),
    // A scalar subquery's value, and how many rows gave one. The third argument is the outer row's, so that this is
    // only worked out for values that an outer row asks for.
    function("::only", [3, 3], |a, _| match int(a[1])? {
        ..=1 => Some(a[0].into()),
        rows => fail(format!(
            "a subquery that stands for one value gave {rows} rows; add an aggregate, or ORDER BY and LIMIT 1"
        )),
    }),
    // A script's planner takes these out, and any that is left is refused.
    function("unnest explode", [1, 1], |_, _| None),
    function("grouping grouping_id", [1, 32], |_, _| None),
    function("same_key", [2, 2], |_, _| None),
    function("tumble", [2, 2], |_, _| None),
    function("hop", [3, 3], |_, _| None),
    function("session", [2, 2], |_, _| None),
    function("tumble_start hop_start session_start", [2, 3], |_, _| None),
    function("tumble_end hop_end session_end", [2, 3], |_, _| None),
    function("tumble_rowtime hop_rowtime session_rowtime", [2, 3], |_, _| None),
];

/// An object with each member dropped, kept or renamed. `edit` is given a test of the member's name.
fn edited<'v>(
    object: Value<'v>,
    edit: impl Fn(&dyn Fn(&Value) -> bool) -> Option<Option<&'v [u8]>>,
) -> Option<Datum<'static>> {
    let mut edited = Builder::default();
    for (own, member) in object.members() {
        let is_named =
            |name: &Value| own == name.data || (object.kind == Kind::Columns && own.eq_ignore_ascii_case(name.data));
        edit(&is_named).inspect(|renamed| edited.leaf(renamed.unwrap_or(own), member));
    }
    object.is_object().then(|| Datum::owned(object.kind, edited.bytes))
}

impl Expr {
    /// Why it cannot run as it stands, if it has a call that only a script's planner can take out.
    pub fn check_planned(&self) -> Result<(), String> {
        let hint = match self.called().map(|call| call.0) {
            Some("unnest") => "unnest() is for the columns and the FROM of a script's SELECT",
            Some("grouping") => "GROUPING() is for the keys of ROLLUP, CUBE and GROUPING SETS",
            Some("same_key") => "same_key() is for a join's ON, beside the other conditions, with a value of each side",
            Some("tumble" | "hop" | "session" | "tumble_start" | "tumble_end" | "tumble_rowtime") => {
                "this call is for a query with GROUP BY TUMBLE(…), HOP(…) or SESSION(…)"
            }
            _ => return self.parts().iter().try_for_each(Self::check_planned),
        };
        Err(hint.into())
    }
}

/// Takes names and values in turn. A null name gives all of its value's members.
fn object(a: &[Value]) -> Datum<'static> {
    let pairs: &[[Value; 2]] = a.as_chunks().0;
    let size = |[name, value]: &[Value; 2]| match name.is_null() {
        true => {
            if value.is_object() {
                value.data.len()
            } else {
                0
            }
        }
        false => HEAD_BYTES + name.data.len() + value.data.len(),
    };
    let mut members = Vec::with_capacity(pairs.iter().map(size).sum());
    for [name, value] in pairs {
        if !name.is_null() {
            pack(&mut members, name.data, if value.is_null() { Value::NULL } else { *value });
        } else if value.is_object() {
            members.extend_from_slice(value.data);
        }
    }
    Datum::owned(Kind::Object, if may_repeat(Members(&members)) { with_distinct_names(pairs) } else { members })
}

/// A named value replaces the first member of its name. Any later member of a name is called `name_1`, and so on.
fn with_distinct_names(pairs: &[[Value; 2]]) -> Vec<u8> {
    // With each goes whether it is, or has replaced, a member.
    let (mut fields, mut places) = (Vec::<(Cow<[u8]>, Value, bool)>::new(), foldhash::HashMap::default());
    for [name, value] in pairs {
        if !name.is_null() {
            let place = *places.entry(Cow::Borrowed(name.data)).or_insert(fields.len());
            fields.extend((place == fields.len()).then_some((name.data.into(), Value::NULL, false)));
            fields[place].1 = if value.is_null() { Value::NULL } else { *value };
            continue;
        }
        for (own, member) in value.members().take_while(|_| value.is_object()) {
            if places.get(own).is_some_and(|&place| !std::mem::replace(&mut fields[place].2, true)) {
                continue;
            }
            let suffixed = (1..).map(|nth| Cow::Owned([own, format!("_{nth}").as_bytes()].concat()));
            let free = [Cow::Borrowed(own)]
                .into_iter()
                .chain(suffixed)
                .find(|name| !places.contains_key(name))
                .unwrap_or_default();
            places.insert(free.clone(), fields.len());
            fields.push((free, member, true));
        }
    }
    let mut members = Vec::new();
    fields.into_iter().for_each(|(name, value, _)| pack(&mut members, &name, value));
    members
}
