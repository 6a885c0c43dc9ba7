//! What an update costs: α + β·rows, fitted to the updates so far by least squares.

/// How much of its weight a measurement keeps at each new one, so that the fit follows a growing table.
const MEMORY: f64 = 0.9;
/// The cost assumed before any measurement: so little that the table is soon tried.
const UNKNOWN_US: f64 = 1000.0;

/// Weighted sums over the measurements.
#[derive(Debug, Clone, Copy, Default)]
pub struct Cost {
    weight: f64,
    rows: f64,
    time_us: f64,
    rows_squared: f64,
    product: f64,
}

impl Cost {
    pub fn learn(&mut self, rows: u64, time_us: i64) {
        let (rows, time_us) = (rows as f64, time_us as f64);
        *self = Self {
            weight: self.weight * MEMORY + 1.0,
            rows: self.rows * MEMORY + rows,
            time_us: self.time_us * MEMORY + time_us,
            rows_squared: self.rows_squared * MEMORY + rows * rows,
            product: self.product * MEMORY + rows * time_us,
        };
    }

    pub fn predict_us(&self, rows: u64) -> f64 {
        if self.rows == 0.0 {
            return UNKNOWN_US;
        }
        let (mean_rows, mean_us) = (self.rows / self.weight, self.time_us / self.weight);
        let variance = self.rows_squared / self.weight - mean_rows * mean_rows;
        let steepest = mean_us / mean_rows;
        // Updates of one size cannot tell α from β, so each is given half.
        let beta = match variance > 1e-4 * mean_rows * mean_rows {
            true => ((self.product / self.weight - mean_rows * mean_us) / variance).min(steepest).max(0.0),
            false => steepest / 2.0,
        };
        (mean_us + beta * (rows as f64 - mean_rows)).max(1.0)
    }
}
