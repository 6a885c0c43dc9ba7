//! The members of the objects that stars and constructors make.

use super::either;
use crate::document::Kind;
use crate::expr::Expr;
use crate::render::arrow::{Object, Shape};
use foldhash::HashSet;

fn text(expr: &Expr) -> Option<&str> {
    let Expr::Literal(literal) = expr else { return None };
    (literal.value().kind == Kind::Text).then(|| literal.value().as_str())
}

fn place(object: &Object, name: &str) -> Option<usize> {
    object.planned.iter().position(|member| member.0 == name)
}

/// Adds a member, which may stand in the place of one of the same name.
pub(super) fn merge(object: &mut Object, name: String, shape: Shape) {
    match place(object, &name).map(|place| &mut object.planned[place].1) {
        Some(known) => *known = either(std::mem::take(known), shape),
        None => object.planned.push((name, shape)),
    }
}

/// `parts` are names and values in turn, and a null name gives all of its value's members. A named value replaces the
/// first member of its name, and any later one has a suffix.
pub(super) fn made(parts: &[Expr], of: impl Fn(&Expr) -> Shape) -> Shape {
    let (mut object, pairs) = (Object::planned(Vec::new(), true), parts.as_chunks::<2>().0);
    // The names that a star's member has had, and those of them that another star's has where a side is absent.
    let (mut starred, mut loose) = (HashSet::default(), HashSet::default());
    for [name, value] in pairs {
        if let Some(name) = text(name) {
            let shape = of(value);
            match place(&object, name) {
                Some(place) => object.planned[place].1 = shape,
                None => object.planned.push((name.into(), shape)),
            }
            loose.remove(name);
            continue;
        } else if *name != Expr::NULL {
            return Shape::Unknown;
        }
        let star = of(value).into_object();
        if !star.is_complete {
            object.planned.retain(|member| !loose.contains(&member.0));
        }
        // After a star whose members are not known, no name is known to be free.
        for (name, shape) in star.planned.into_iter().filter(|_| object.is_complete).collect::<Vec<_>>() {
            if starred.insert(name.clone()) && place(&object, &name).is_some() {
                continue;
            } else if loose.contains(&name) {
                merge(&mut object, name.clone(), shape.clone());
            }
            let mut names = [name.clone()].into_iter().chain((1..).map(|nth| format!("{name}_{nth}")));
            let free = names.find(|name| place(&object, name).is_none()).unwrap_or_default();
            loose.extend(star.may_be_absent.then(|| free.clone()));
            starred.insert(free.clone());
            object.planned.push((free, shape));
        }
        object.is_complete &= star.is_complete;
    }
    Shape::Object(object.into())
}

/// An object without the members of these names, or with the first of them renamed as the second.
pub(super) fn edited(shape: Shape, names: &[Expr], is_renaming: bool) -> Shape {
    let (mut object, Some(names)) = (shape.into_object(), names.iter().map(text).collect::<Option<Vec<_>>>()) else {
        return Shape::Unknown;
    };
    match names[..] {
        [_, new] if is_renaming && place(&object, new).is_some() => return Shape::Unknown,
        [old, new] if is_renaming => {
            object.planned.iter_mut().filter(|member| member.0 == old).for_each(|member| member.0 = new.into())
        }
        _ => object.planned.retain(|member| !names.contains(&&*member.0)),
    }
    Shape::Object(object.into())
}
