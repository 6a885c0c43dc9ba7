//! A polygon's box as 64 by 64 cells, each inside it, outside it or on its outline. Most points then meet no edge.
//!
//! Words: columns per unit of `x`, rows per unit of `y`, then for each row a bit for each cell that the outline comes
//! near, and one for each that is inside.

use super::{Bounds, float};
use crate::document::word;

const SIDE: usize = 64;
/// With fewer edges, a point meets too few of them for a raster to pay.
const LEAST_EDGES: usize = 32;
/// An edge counts for the cells that it comes this close to, in cells. That is far more than any rounding.
const MARGIN: f64 = 0.01;

/// No words if the polygon is too simple, or so small that rounding matters.
pub(super) fn encode(edges: impl ExactSizeIterator<Item = [[f64; 2]; 2]>, Bounds { low, high }: Bounds) -> Vec<u64> {
    let is_large = |axis: usize| high[axis] - low[axis] > 1e-7 * (1.0 + low[axis].abs().max(high[axis].abs()));
    if edges.len() < LEAST_EDGES || !is_large(0) || !is_large(1) {
        return Vec::new();
    }
    let scales = [0, 1].map(|axis| SIDE as f64 / (high[axis] - low[axis]));
    let cell = |at: f64| (at as usize).min(SIDE - 1);
    let up_to = |column: usize| u64::MAX >> (SIDE - 1 - column);
    let mut rows = [[0u64; 2]; SIDE];
    // Around a pole, the outline is left open along the top or the bottom.
    (rows[0][0], rows[SIDE - 1][0]) = (u64::MAX, u64::MAX);
    for edge in edges {
        let [a, b] = edge.map(|end| [0, 1].map(|axis| (end[axis] - low[axis]) * scales[axis]));
        let [south, north] = if a[1] <= b[1] { [a, b] } else { [b, a] };
        let x_at = |y: f64| match y {
            _ if y <= south[1] => south[0],
            _ if y >= north[1] => north[0],
            _ => south[0] + (north[0] - south[0]) * ((y - south[1]) / (north[1] - south[1])),
        };
        let crossed = rows.iter_mut().enumerate().take(cell(north[1] + MARGIN) + 1).skip(cell(south[1] - MARGIN));
        for (row, [near, inside]) in crossed {
            let middle = row as f64 + 0.5;
            let [one, other] = [x_at(middle - 0.5 - 2.0 * MARGIN), x_at(middle + 0.5 + 2.0 * MARGIN)];
            *near |= up_to(cell(one.max(other) + MARGIN)) & !(up_to(cell(one.min(other) - MARGIN)) >> 1);
            if south[1] <= middle && middle < north[1] {
                *inside ^= up_to(cell(x_at(middle)));
            }
        }
    }
    scales.map(f64::to_bits).into_iter().chain(rows.into_iter().flatten()).collect()
}

/// Whether the polygon covers a point that is this far from its box's low corner. `None` if its edges must tell.
#[inline(always)]
pub(super) fn covers(raster: &[u8], offset: [f64; 2]) -> Option<bool> {
    let raster = raster.first_chunk::<{ 16 + 16 * SIDE }>()?;
    let [column, row] = [0, 1].map(|axis| ((offset[axis] * float(raster, axis)) as u32 as usize).min(SIDE - 1));
    let [near, inside] = [16, 24].map(|at| word(raster, at + 16 * row) >> column & 1 != 0);
    (!near).then_some(inside)
}
