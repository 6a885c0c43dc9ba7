//! Sums with no rounding error. They are the same in any order, and a term can be taken out again.

use crate::document::number::Number;
use crate::document::{Datum, exact};
use crate::expr::Function;
use bigdecimal::{BigDecimal, ToPrimitive};
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

/// Doubles that share no bit, the smallest first. Their sum is exact (Shewchuk, 1997).
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
struct Expansion(SmallVec<[f64; 3]>);

impl Expansion {
    #[inline]
    fn add(&mut self, mut term: f64) {
        let mut kept = 0;
        for index in 0..self.0.len() {
            let part = self.0[index];
            let rounded = term + part;
            let taken = rounded - term;
            let error = (term - (rounded - taken)) + (part - taken);
            self.0[kept] = error;
            kept += usize::from(error != 0.0);
            term = rounded;
        }
        self.0.truncate(kept);
        self.0.push(term);
    }

    fn add_product(&mut self, a: f64, b: f64) {
        self.add(a * b);
        self.add(a.mul_add(b, -(a * b)));
    }

    fn add_all(&mut self, other: &Self) {
        other.0.iter().for_each(|&part| self.add(part));
    }

    fn of_int(mut int: i128) -> Self {
        let mut sum = Self::default();
        while int != 0 {
            sum.add(int as f64);
            int -= int as f64 as i128;
        }
        sum
    }

    /// The nearest double.
    fn rounded(&self) -> f64 {
        let (mut parts, mut sum) = (self.0.iter().rev().filter(|part| **part != 0.0), 0.0);
        while let Some(&part) = parts.next() {
            let before = sum;
            sum += part;
            let error = part - (sum - before);
            if error != 0.0 {
                // Halfway between two doubles, the parts below break the tie.
                let is_halfway = (sum + 2.0 * error) - sum == 2.0 * error;
                let leans_on = parts.next().is_some_and(|next| next.signum() == error.signum());
                return if is_halfway && leans_on { sum + 2.0 * error } else { sum };
            }
        }
        sum
    }
}

/// Terms this large are kept apart and scaled down, so that no partial sum overflows.
const HUGE: f64 = 1e280;
const SCALE: f64 = (1u128 << 100) as f64;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Sum {
    terms: i64,
    /// How many of the terms are doubles, and how many of those are infinite.
    doubles: i64,
    infinite: i64,
    ints: i128,
    ordinary: Expansion,
    huge: Option<Box<Expansion>>,
}

impl Sum {
    /// A `sign` of -1 takes the term out.
    #[inline]
    pub fn add(&mut self, term: Number, sign: i64) {
        self.terms += sign;
        let double = match term {
            Number::Int(int) => return self.ints += i128::from(int) * i128::from(sign),
            Number::Float(double) => double * sign as f64,
        };
        self.doubles += sign;
        match double.abs() {
            ..HUGE => self.ordinary.add(double),
            f64::INFINITY => self.infinite += sign,
            _ => self.huge.get_or_insert_default().add(double / SCALE),
        }
    }

    pub fn merge(&mut self, other: &Self) {
        self.terms += other.terms;
        self.doubles += other.doubles;
        self.infinite += other.infinite;
        self.ints += other.ints;
        self.ordinary.add_all(&other.ordinary);
        other.huge.iter().for_each(|huge| self.huge.get_or_insert_default().add_all(huge));
    }

    fn exact(&self) -> Expansion {
        let mut all = Expansion::of_int(self.ints);
        all.add_all(&self.ordinary);
        all
    }

    fn over(&self, divisor: f64) -> Option<Number> {
        let huge = self.huge.as_ref().map_or(0.0, |huge| huge.rounded() / divisor * SCALE);
        (self.terms > 0 && self.infinite == 0).then(|| Number::Float(huge + self.exact().rounded() / divisor))
    }

    pub fn total(&self) -> Option<Number> {
        let int = i64::try_from(self.ints).ok().filter(|_| self.doubles == 0 && self.terms > 0);
        int.map(Number::Int).or_else(|| self.over(1.0))
    }

    pub fn mean(&self) -> Option<Number> {
        self.over(self.terms as f64)
    }
}

/// A sum that has `DECIMAL` terms.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct ExactSum {
    terms: i64,
    decimals: BigDecimal,
    pub others: Sum,
}

impl From<Sum> for ExactSum {
    fn from(others: Sum) -> Self {
        Self { others, ..Self::default() }
    }
}

impl ExactSum {
    pub fn add(&mut self, term: &BigDecimal, sign: i64) {
        self.terms += sign;
        self.add_decimals(&if sign < 0 { -term } else { term.clone() });
    }

    /// The sum keeps the most places that any term has had.
    fn add_decimals(&mut self, more: &BigDecimal) {
        let places = self.decimals.fractional_digit_count().max(more.fractional_digit_count());
        self.decimals = (&self.decimals + more).with_scale(places);
    }

    pub fn merge(&mut self, other: &Self) {
        self.terms += other.terms;
        self.add_decimals(&other.decimals);
        self.others.merge(&other.others);
    }

    /// Exact, unless a term is a double.
    pub fn total(&self) -> Datum<'static> {
        match self.terms {
            0 => self.others.total().map_or(Datum::NULL, Number::datum),
            _ if self.others.doubles == 0 => {
                let mut all = self.clone();
                all.add_decimals(&self.others.ints.into());
                exact::datum(&all.decimals)
            }
            _ => self.over(1).map_or(Datum::NULL, Number::datum),
        }
    }

    fn over(&self, divisor: i64) -> Option<Number> {
        let others =
            if self.others.terms > 0 { exact::digits(self.others.total()?.datum().value())? } else { 0.into() };
        Some(Number::Float(((&self.decimals + others) / BigDecimal::from(divisor)).to_f64()?))
    }

    pub fn mean(&self) -> Option<Number> {
        self.over(Some(self.terms + self.others.terms).filter(|terms| *terms > 0)?)
    }
}

/// A number as two doubles that add up to it.
fn halves(term: Number) -> [f64; 2] {
    let high = term.to_f64();
    [high, if let Number::Int(int) = term { (i128::from(int) - high as i128) as f64 } else { 0.0 }]
}

fn can_be_squared(term: Number) -> bool {
    term.to_f64().abs() <= 1e130
}

/// The count times the sum of the products of two series' deviations from their means.
fn scatter(products: &Expansion, [a, b]: [&Sum; 2]) -> f64 {
    let (count, a, b, mut scatter) = (a.terms as f64, a.exact(), b.exact(), Expansion::default());
    products.0.iter().for_each(|&part| scatter.add_product(count, part));
    a.0.iter().for_each(|&a| b.0.iter().for_each(|&b| scatter.add_product(-a, b)));
    scatter.rounded()
}

/// What a variance needs.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Spread {
    sum: Sum,
    squares: Expansion,
    /// How many terms are too large to square.
    unsquared: i64,
}

impl Spread {
    pub fn add(&mut self, term: Number, sign: i64) {
        if !can_be_squared(term) {
            return self.unsquared += sign;
        }
        self.sum.add(term, sign);
        let [high, low] = halves(term);
        for [a, b] in [[high, high], [2.0 * high, low], [low, low]].into_iter().filter(|pair| pair[1] != 0.0) {
            self.squares.add_product(a * sign as f64, b);
        }
    }

    pub fn merge(&mut self, other: &Self) {
        self.sum.merge(&other.sum);
        self.squares.add_all(&other.squares);
        self.unsquared += other.unsquared;
    }

    fn scatter(&self) -> f64 {
        scatter(&self.squares, [&self.sum; 2]).max(0.0)
    }

    pub fn statistic(&self, function: Function) -> Option<Number> {
        let (count, is_sample) = (self.sum.terms as f64, matches!(function, Function::Stddev | Function::VarSamp));
        let divisor = Some(count * (count - f64::from(is_sample))).filter(|it| *it > 0.0 && self.unsquared == 0)?;
        let (variance, is_root) =
            (self.scatter() / divisor, matches!(function, Function::Stddev | Function::StddevPop));
        Some(Number::Float(if is_root { variance.sqrt() } else { variance }))
    }
}

/// What a covariance, a correlation or a line of best fit needs.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct JointSpread {
    x: Spread,
    y: Spread,
    products: Expansion,
}

impl JointSpread {
    pub fn add(&mut self, [x, y]: [Number; 2], sign: i64) {
        self.x.add(x, sign);
        self.y.add(y, sign);
        let halves = |term| halves(term).into_iter().filter(move |half| *half != 0.0 && can_be_squared(term));
        halves(x).for_each(|a| halves(y).for_each(|b| self.products.add_product(a * sign as f64, b)));
    }

    pub fn merge(&mut self, other: &Self) {
        self.x.merge(&other.x);
        self.y.merge(&other.y);
        self.products.add_all(&other.products);
    }

    /// Where it has no value, that is `None` or no finite number.
    pub fn statistic(&self, function: Function) -> Option<Number> {
        let Self { x, y, products } = Some(self).filter(|_| self.x.unsquared == 0 && self.y.unsquared == 0)?;
        let (count, joint) = (x.sum.terms as f64, scatter(products, [&x.sum, &y.sum]));
        Some(Number::Float(match function {
            Function::CovarSamp => joint / (count * (count - 1.0)),
            Function::CovarPop => joint / (count * count),
            Function::RegrSlope => joint / x.scatter(),
            Function::RegrIntercept => y.sum.mean()?.to_f64() - joint / x.scatter() * x.sum.mean()?.to_f64(),
            _ => (joint / x.scatter() * (joint / y.scatter())).clamp(0.0, 1.0).sqrt().copysign(joint),
        }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sum_is_the_nearest_double_to_the_true_one() {
        let mut random = fastrand::Rng::with_seed(3);
        for _ in 0..5000 {
            // Whole numbers of few bits at many scales make ties common, and i128 holds their sum exactly.
            let terms: Vec<i128> = (0..random.usize(1..8)).map(|_| random.i128(-3..4) << random.u32(..110)).collect();
            let mut sum = Sum::default();
            sum.add(Number::Float(1e300), 1);
            terms.iter().for_each(|&term| sum.add(Number::Float(term as f64), 1));
            sum.add(Number::Float(1e300), -1);
            assert_eq!(sum.total(), Some(Number::Float(terms.iter().sum::<i128>() as f64)), "{terms:?}");
        }
    }

    #[test]
    fn a_small_spread_far_from_zero_is_not_lost() {
        let mut spread = Spread::default();
        (1..=3).for_each(|step| spread.add(Number::Int((1 << 60) + step), 1));
        assert_eq!(spread.statistic(Function::Stddev), Some(Number::Float(1.0)));
    }
}
