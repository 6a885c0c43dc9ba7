//! Which of a schema's columns a job needs.

use crate::document::{MAX_DEPTH, Members, Want, local_name};
use crate::format::Projection;
use crate::format::arrow::children;
use arrow_schema::{DataType, Field, FieldRef, Schema};

/// Whether a value's members are other than its type's fields, so that it is taken whole or not at all.
fn is_opaque(field: &Field) -> bool {
    field.extension_type_name().is_some() || matches!(field.data_type(), DataType::Map(..))
}

fn is_named(name: &[u8], step: &str) -> bool {
    local_name(name) == local_name(step.as_bytes())
}

fn leads_into(fields: &[FieldRef], names: &[String]) -> bool {
    let Some((first, rest)) = names.split_first() else { return true };
    fields.iter().any(|field| is_named(field.name().as_bytes(), first) && leads_below(field, rest))
}

fn leads_below(field: &Field, names: &[String]) -> bool {
    match field.data_type() {
        _ if names.is_empty() || is_opaque(field) => true,
        DataType::Struct(fields) => leads_into(fields, names),
        // Text may hold JSON, which a path goes on into.
        other => children(other).is_empty() || children(other).into_iter().any(|child| leads_below(child, names)),
    }
}

/// What is wanted of a file that has this schema, and these packed members beside it.
pub(super) fn want(projection: Option<&Projection>, schema: &Schema, constants: &[u8]) -> Want {
    let is_constant = |first: &String| Members(constants).any(|member| is_named(member.0, first));
    let is_there = |names: &Vec<String>| leads_into(schema.fields(), names) || names.first().is_some_and(is_constant);
    projection.filter(|projection| projection.paths.iter().all(is_there)).map_or(Want::WHOLE, |it| &it.want).clone()
}

/// Says of each of a field's leaves in turn whether it is wanted.
pub(super) fn mark_leaves(field: &Field, want: Option<&Want>, leaves: &mut Vec<bool>) {
    let want = want.map(|want| if is_opaque(field) { Want::WHOLE } else { want });
    let (children, is_struct) = (children(field.data_type()), matches!(field.data_type(), DataType::Struct(_)));
    if children.is_empty() && !is_struct {
        leaves.push(want.is_some());
    }
    for child in children {
        mark_leaves(
            child,
            if is_struct { want.and_then(|it| it.child(child.name().as_bytes())) } else { want },
            leaves,
        );
    }
}

pub(super) fn is_too_deep(schema: &Schema) -> bool {
    let below = |level: &Vec<_>| Vec::from_iter(level.iter().flat_map(|field: &&FieldRef| children(field.data_type())));
    let levels = std::iter::successors(Some(schema.fields().iter().collect()), |level| Some(below(level)));
    levels.take_while(|level| !level.is_empty()).nth(MAX_DEPTH).is_some()
}
