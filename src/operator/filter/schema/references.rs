//! Bounds what a schema's references make of it. The validator recurses for each, and follows one as often as it is met.

use foldhash::HashMap;
use serde_json::Value;

/// Of the subschemas that apply to one value. The stack must hold this many for each level of a document.
const MAX_LEVELS: usize = 32;
const MAX_SUBSCHEMAS: usize = 100_000;

/// The subschemas that apply to the same value as some schema does, itself included.
#[derive(Clone, Copy, Default)]
struct Reach {
    count: usize,
    levels: usize,
}

struct Walk<'s> {
    root: &'s Value,
    anchors: HashMap<&'s str, &'s Value>,
    known: HashMap<*const Value, Reach>,
}

fn children(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_object().into_iter().flat_map(|members| members.values()).chain(value.as_array().into_iter().flatten())
}

/// Only references within the schema's own file are followed.
pub(super) fn check(root: &Value) -> Result<(), String> {
    let (mut all, mut next) = (vec![root], 0);
    while let Some(&value) = all.get(next) {
        all.extend(children(value).filter(|child| child.is_object() || child.is_array()));
        next += 1;
    }
    let anchor =
        |schema: &'_ Value| ["$anchor", "$dynamicAnchor"].into_iter().find(|keyword| schema[keyword].is_string());
    let anchors = all.iter().filter_map(|&schema| Some((schema[anchor(schema)?].as_str()?, schema))).collect();
    let mut walk = Walk { root, anchors, known: HashMap::default() };
    all.into_iter().try_for_each(|schema| walk.reach(schema, 0).map(drop))
}

impl<'s> Walk<'s> {
    fn target(&self, reference: &Value) -> Option<&'s Value> {
        let fragment =
            percent_encoding::percent_decode_str(reference.as_str()?.strip_prefix('#')?).decode_utf8().ok()?;
        self.root.pointer(&fragment).or_else(|| self.anchors.get(&*fragment).copied())
    }

    fn reach(&mut self, schema: &'s Value, depth: usize) -> Result<Reach, String> {
        let too_deep = || format!("its references and subschemas nest deeper than the limit of {MAX_LEVELS} levels");
        if let Some(&known) = self.known.get(&std::ptr::from_ref(schema)) {
            return if depth + known.levels > MAX_LEVELS { Err(too_deep()) } else { Ok(known) };
        } else if depth == MAX_LEVELS {
            return Err(too_deep());
        }
        // A circle of references ends here, as it does in the validator.
        self.known.insert(schema, Reach::default());
        let lists = ["allOf", "anyOf", "oneOf", "dependentSchemas", "dependencies"].map(|keyword| &schema[keyword]);
        let single = ["not", "if", "then", "else"].into_iter().filter_map(|keyword| schema.get(keyword));
        let referred = ["$ref", "$dynamicRef", "$recursiveRef"].map(|keyword| self.target(&schema[keyword]));
        let mut reach = Reach { count: 1, levels: 1 };
        for inner in lists.into_iter().flat_map(children).chain(single).chain(referred.into_iter().flatten()) {
            let inner = self.reach(inner, depth + 1)?;
            reach = Reach { count: reach.count + inner.count, levels: reach.levels.max(inner.levels + 1) };
            if reach.count > MAX_SUBSCHEMAS {
                return Err("its references apply more than the limit of 100,000 subschemas to one value".into());
            }
        }
        self.known.insert(schema, reach);
        Ok(reach)
    }
}
