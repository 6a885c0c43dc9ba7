//! The functions that planning calls, to make rows and windows.

use super::casts::int;
use super::functions::{Function, MANY, function};
use crate::document::{Builder, Datum, Kind, Value, time};
use std::borrow::Cow;

pub(super) static FUNCTIONS: &[Function] = &[
    function("::object", [0, MANY], |a, _| Some(object(a))),
    // The start of the tumbling window of this size that a time is in, moved later.
    function("::window", [3, 3], |a, scope| {
        let (time_us, size_us) = (time::instant_us(a[0], scope.zone)?, int(a[1])?);
        Some(Datum::time(time_us - time_us.checked_rem_euclid(size_us)? + int(a[2])?))
    })
    .giving_time(),
];

/// Takes names and values in turn. A null name gives all of its value's members. A named value replaces such a
/// member, and where two such members share a name, the second is called `name_1`.
fn object(a: &[Value]) -> Datum<'static> {
    let (mut members, mut places) = (Vec::<(Cow<[u8]>, Value)>::new(), foldhash::HashMap::default());
    let pairs: &[[Value; 2]] = a.as_chunks().0;
    for [name, value] in pairs {
        let named = (!name.is_null()).then_some((name.data, Value::NULL));
        for (own, member) in
            named.into_iter().chain(value.members().take_while(|_| name.is_null() && value.is_object()))
        {
            let is_named = pairs.iter().any(|pair| !pair[0].is_null() && pair[0].data == own);
            let suffixed = (1..).map(|nth| Cow::Owned([own, format!("_{nth}").as_bytes()].concat()));
            let free = [Cow::Borrowed(own)]
                .into_iter()
                .chain(suffixed)
                .find(|name| is_named || !places.contains_key(name))
                .unwrap_or_default();
            let place = *places.entry(free.clone()).or_insert(members.len());
            members.extend((place == members.len()).then_some((free, member)));
            if !name.is_null() {
                members[place].1 = if value.is_null() { Value::NULL } else { *value };
            }
        }
    }
    let mut object = Builder::default();
    members.into_iter().for_each(|(name, value)| object.leaf(&name, value));
    Datum::owned(Kind::Object, object.bytes)
}
