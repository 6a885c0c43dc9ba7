//! The baseline's window of trees, indexed by place and expired by time.

use super::{NEAR_M, WITHIN_MS};
use crate::document::geometry::EARTH_RADIUS_M;
use foldhash::HashMap;
use std::collections::VecDeque;
use std::ops::Range;

const NEAR_DEGREES: f64 = (NEAR_M / EARTH_RADIUS_M).to_degrees();
/// A probe then meets two or three cells each way.
const CELL_DEGREES: f64 = 2.0 * NEAR_DEGREES;

/// When and where. Generated places are far from the poles and the antimeridian.
#[derive(Debug, Clone, Copy)]
pub struct Position {
    pub time_ms: i64,
    pub lat: f64,
    pub lon: f64,
}

impl Position {
    pub fn is_within(self, other: Self, window_ms: i64, radius_m: f64) -> bool {
        let haversine = |degrees: f64| (degrees.to_radians() / 2.0).sin().powi(2);
        let distance_m = || {
            let shrink = self.lat.to_radians().cos() * other.lat.to_radians().cos();
            let central = haversine(self.lat - other.lat) + shrink * haversine(self.lon - other.lon);
            2.0 * EARTH_RADIUS_M * central.sqrt().asin()
        };
        (self.time_ms - other.time_ms).abs() <= window_ms && distance_m() <= radius_m
    }

    fn cell(self) -> [i32; 2] {
        [self.lat, self.lon].map(cell)
    }
}

fn cell(degrees: f64) -> i32 {
    (degrees / CELL_DEGREES).floor() as i32
}

pub struct Window<T> {
    items: VecDeque<(Position, T)>,
    /// How many items have expired: the number of the first that has not.
    expired: usize,
    /// Positions are kept here too, so that a probe reads only the items that match.
    cells: HashMap<[i32; 2], VecDeque<(Position, usize)>>,
}

impl<T> Window<T> {
    pub fn new() -> Self {
        Self { items: VecDeque::new(), expired: 0, cells: HashMap::default() }
    }

    /// The numbers of the items held, counting from the first ever inserted.
    pub fn held(&self) -> Range<usize> {
        self.expired..self.expired + self.items.len()
    }

    pub fn insert(&mut self, position: Position, item: T) {
        let number = self.held().end;
        self.cells.entry(position.cell()).or_default().push_back((position, number));
        self.items.push_back((position, item));
    }

    /// Forgets what nothing at or after the other side's watermark can match.
    pub fn expire(&mut self, watermark_ms: i64) {
        while let Some((position, _)) = self.items.pop_front_if(|item| item.0.time_ms + WITHIN_MS < watermark_ms) {
            self.cells.get_mut(&position.cell()).and_then(VecDeque::pop_front);
            self.expired += 1;
        }
    }

    pub fn each_near(&self, at: Position, mut visit: impl FnMut(&T)) {
        let lon_reach = NEAR_DEGREES / (at.lat.abs() + NEAR_DEGREES).to_radians().cos();
        let in_box =
            |other: &Position| (other.lat - at.lat).abs() <= NEAR_DEGREES && (other.lon - at.lon).abs() <= lon_reach;
        for row in cell(at.lat - NEAR_DEGREES)..=cell(at.lat + NEAR_DEGREES) {
            for column in cell(at.lon - lon_reach)..=cell(at.lon + lon_reach) {
                for (other, number) in self.cells.get(&[row, column]).into_iter().flatten() {
                    if in_box(other) && other.is_within(at, WITHIN_MS, NEAR_M) {
                        visit(&self.items[number - self.expired].1);
                    }
                }
            }
        }
    }
}
