use super::*;
use crate::document::{Builder, Sense};
use fastrand::Rng;

fn add_value(random: &mut Rng, name: &[u8], range: u32, out: &mut Builder) {
    let number = random.u32(..range);
    match random.u8(..7) {
        0 => out.leaf(name, Value::new(Kind::Number, number.to_string().as_bytes())),
        1 => out.leaf(name, Value::text(&format!("{number}.0"))),
        2 => out.leaf(name, Value::text(&format!("W{number}"))),
        3 => out.leaf(name, Sense::Number(number.to_string().as_bytes()).given_to(Value::text("w1")).value()),
        _ => out.leaf(name, Value::text(&format!("w{number}"))),
    }
}

fn add_list(random: &mut Rng, name: &[u8], count: usize, out: &mut Builder) {
    out.open(name, Kind::Array);
    (0..count).for_each(|_| add_value(random, b"", 20_000, out));
    if random.u8(..4) == 0 {
        out.open(b"", Kind::Object);
        out.leaf(b"max", Value::new(Kind::Number, b"100"));
        out.close();
    }
    out.close();
}

/// A wide pattern and a subject that nearly meets it, with each name spelt in some way.
fn pair(random: &mut Rng) -> [Builder; 2] {
    let [mut pattern, mut subject] = <[Builder; 2]>::default();
    let (is_row, count) = (random.u8(..4) == 0, random.choice([0, 90]).unwrap());
    pattern.open(b"", Kind::Object);
    subject.open(b"", if is_row { Kind::Columns } else { Kind::Object });
    for number in 0..count {
        let spellings: &[&str] = if is_row { &["f", "F"] } else { &["f", "@f", "p:f", "@p:f"] };
        let name = format!("{}{number}", random.choice(["f", "@f"]).unwrap());
        pattern.leaf(name.as_bytes(), Value::text("same"));
        for _ in 0..random.usize(1..3) {
            let name =
                format!("{}{number}", if random.u16(..400) == 0 { "g" } else { random.choice(spellings).unwrap() });
            subject.leaf(name.as_bytes(), Value::text(if random.u16(..400) == 0 { "SAME" } else { "same" }));
        }
    }
    for name in ["list", "list", "other"].into_iter().take(random.usize(..4)) {
        let counts = [random.choice([3, 300]).unwrap(), random.choice([1, 150, 150]).unwrap()];
        add_list(random, name.as_bytes(), counts[0], &mut pattern);
        add_list(random, name.as_bytes(), counts[1], &mut subject);
    }
    pattern.close();
    subject.close();
    [pattern, subject]
}

#[test]
fn wide_objects_and_long_lists_match_as_if_each_member_were_tried_alone() {
    let (mut random, mut counts) = (Rng::with_seed(5), [0; 2]);
    for _ in 0..150 {
        let (built, case) = (pair(&mut random), random.choice([Case::Exact, Case::Fold]).unwrap());
        let [pattern, subject] = built.each_ref().map(Builder::value);
        let expected = pattern.members().all(|(name, inner)| {
            inner.items().any(|choice| Matcher { pattern, terms: &[], case }.member_accepts(name, choice, subject))
        });
        let (mut leaves, mut terms) = (Vec::new(), Vec::new());
        write_pattern_terms(&mut leaves, pattern, 0, case);
        write_subject_terms(&mut terms, subject, 0, case);
        assert_eq!(
            [accepts(pattern, subject, case), accepts_with_terms(pattern, &leaves, subject, case)],
            [expected; 2]
        );

        let is_met = |leaf: Leaf| {
            let choices = Vec::from_iter(leaf.choices());
            subject_terms(&terms).any(|term| term.path == leaf.path && choices.contains(&term.hash))
        };
        assert_eq!(may_accept(&leaves, &terms), pattern_leaves(&leaves).all(is_met));
        assert!(may_accept(&leaves, &terms) || !expected);
        counts[usize::from(expected)] += 1;
    }
    assert!(counts.iter().all(|&count| count > 20), "{counts:?}");
}
