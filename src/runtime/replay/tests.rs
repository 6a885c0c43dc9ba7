use super::*;

#[test]
fn the_horizon_that_rows_need_leaves_just_those_rows_to_the_next_run() {
    for (size_us, advance_us) in [(10, 10), (10, 4), (3, 7), (1, 1)] {
        let (reach, starts_us) = (Reach::Window { size_us, advance_us }, (-20..20).map(|nth| nth * advance_us));
        for rows_us in -15..15 {
            let unwritten: Vec<i64> = starts_us.clone().filter(|start_us| start_us + size_us > rows_us).collect();
            assert_eq!(reach.back_us(rows_us), unwritten[0]);
            let whole_from_us = reach.forward_us(unwritten[0]);
            assert!(whole_from_us <= rows_us);
            assert!(starts_us.clone().filter(|start_us| start_us + size_us > whole_from_us).eq(unwritten));
        }
    }
}

#[test]
fn a_join_reaches_as_far_as_a_partner_or_its_rival_can_be() {
    let back_us = |conditions: &Conditions| [LEFT, RIGHT].map(|side| Reach::of_join(conditions, side).back_us(100));
    let within = Conditions { within_us: Some(10), ..Conditions::default() };
    assert_eq!(back_us(&Conditions::default()), [EVERYTHING; 2]);
    assert_eq!(back_us(&within), [90; 2]);
    assert_eq!(back_us(&Conditions { between_us: Some([-7, -2]), ..Conditions::default() }), [93; 2]);
    assert_eq!(back_us(&Conditions { choice: Some(Choice::NearestTime), ..within.clone() }), [80; 2]);
    assert_eq!(back_us(&Conditions { choice: Some(Choice::AsOf), ..Conditions::default() }), [100, EVERYTHING]);
    assert_eq!(back_us(&Conditions { latest_by: [None, Some(0)], ..within }), [90, EVERYTHING]);
}
