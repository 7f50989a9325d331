//! How run times vary.

use fastrand::Rng;
use std::f64::consts::TAU;

/// A distribution whose mean is 1.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Shape {
    /// Always 1.
    Constant,
    /// Uniform, within 5% of 1.
    NearlyConstant,
    /// Exponential.
    Exponential,
    /// Two constant run times.
    Bimodal {
        /// The share of tasks that are slow.
        slow: f64,
        /// How many times as long as the others they run.
        ratio: f64,
    },
    /// Lognormal, with this sigma.
    Lognormal(f64),
    /// Pareto with a shape of 1.5, cut off at 256 times the shortest.
    Pareto,
}

impl Shape {
    /// One task in `one_in` runs `ratio` times as long as the rest.
    pub const fn one_slow_in(one_in: f64, ratio: f64) -> Self {
        let slow = 1.0 / one_in;
        Self::Bimodal { slow, ratio }
    }

    /// One value.
    pub fn draw(self, rng: &mut Rng) -> f64 {
        match self {
            Self::Constant => 1.0,
            Self::NearlyConstant => 0.95 + 0.1 * rng.f64(),
            Self::Exponential => -(1.0 - rng.f64()).ln(),
            Self::Bimodal { slow, ratio } => {
                let length = if rng.f64() < slow { ratio } else { 1.0 };
                length / (1.0 + slow * (ratio - 1.0))
            }
            Self::Lognormal(sigma) => {
                let radius = (2.0 * Self::Exponential.draw(rng)).sqrt();
                (sigma * radius * (TAU * rng.f64()).cos() - sigma * sigma / 2.0).exp()
            }
            Self::Pareto => (Self::Exponential.draw(rng) / 1.5).exp().min(256.0) / 2.875,
        }
    }
}
