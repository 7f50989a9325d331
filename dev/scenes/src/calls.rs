//! Drawing a scene's calls. Every pool that plays the scene gets the same ones.

use crate::{Arrivals, Habit, Keys, Scene, Shape, Source};
use fastrand::Rng;
use std::f64::consts::TAU;

/// One call of one caller.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Call {
    /// The index of its source.
    pub source: usize,
    /// When it is made.
    pub at: f64,
    /// No two sources share one.
    pub key: u64,
    /// The run time of each of its tasks.
    pub work: f64,
    /// After how long its caller loses interest, if that is early.
    pub hangs_up: Option<f64>,
}

/// Makes the calls of one source.
#[derive(Debug)]
pub struct Caller<'a> {
    scene: &'a Scene,
    index: usize,
    rng: Rng,
    /// For [`Keys::Zipf`]: the share of calls that come from each tenant or an earlier one, and the
    /// factor on its run times.
    tenants: Vec<(f64, f64)>,
}

impl Scene {
    /// The calls that do not depend on answers, in order.
    pub fn calls(&self) -> Vec<Call> {
        let of_source = |index| Caller::new(self, index).calls();
        let mut calls: Vec<_> = (0..self.sources.len()).flat_map(of_source).collect();
        calls.sort_by(|a, b| a.at.total_cmp(&b.at));
        calls
    }
}

impl<'a> Caller<'a> {
    /// For the source at `index`.
    pub fn new(scene: &'a Scene, index: usize) -> Self {
        let mut rng = Rng::with_seed(scene.seed.wrapping_mul(1_000) + index as u64).fork();
        let tenants = match scene.sources[index].keys {
            Keys::Zipf { count, spread } => zipf(count, spread, &mut rng),
            Keys::Equal(_) | Keys::OneShot => Vec::new(),
        };
        Self {
            scene,
            index,
            rng,
            tenants,
        }
    }

    /// A call at the moment `at`.
    pub fn call(&mut self, at: f64) -> Call {
        let source = self.source();
        let rng = &mut self.rng;
        let (tenant, factor) = match source.keys {
            Keys::Equal(count) => (rng.u64(..count), 1.0),
            Keys::OneShot => (rng.u64(..1 << 48), 1.0),
            Keys::Zipf { count, .. } => {
                let draw = rng.f64();
                let tenant = self.tenants[..count - 1].partition_point(|it| it.0 < draw);
                (tenant as u64, self.tenants[tenant].1)
            }
        };
        let hangs_up = match source.habit {
            Habit::HangsUp { share, within } if rng.f64() < share => Some(within * rng.f64()),
            _ => None,
        };
        Call {
            source: self.index,
            at,
            key: (self.index as u64) << 48 | tenant,
            work: source.run * factor * source.shape.draw(rng),
            hangs_up,
        }
    }

    /// The next call of one of [`Arrivals::Clients`], whose `last` was answered at `now`. It is
    /// `None` for other sources, and once the source's time is over.
    pub fn next_call(&mut self, last: &Call, now: f64) -> Option<Call> {
        let source = self.source();
        let Arrivals::Clients { think, .. } = source.arrivals else {
            return None;
        };
        let at = (now + think * self.exponential()).max(last.at + source.run);
        (at < self.end()).then(|| self.call(at))
    }

    fn calls(&mut self) -> Vec<Call> {
        let start = self.source().during.start;
        let moments = match self.source().arrivals {
            Arrivals::Steady { load, clump } => self.poisson(load, clump, |_| 1.0),
            Arrivals::Waves { peak, period } => {
                self.poisson(peak, 1, |time| 0.6 - 0.4 * (TAU * time / period).cos())
            }
            Arrivals::Surges {
                load,
                length,
                period,
            } => self.poisson(load, 1, |time| f64::from(time % period < length)),
            Arrivals::Bursts { calls, period } => {
                let moments = std::iter::successors(Some(start), |at| Some(at + period));
                let moments = moments.take_while(|at| *at < self.end());
                moments.flat_map(|at| vec![at; calls]).collect()
            }
            Arrivals::Clients { count, .. } => vec![start; count],
        };
        moments.into_iter().map(|at| self.call(at)).collect()
    }

    /// Moments for `load` times the `level`, a share that depends on the time since the start.
    fn poisson(&mut self, load: f64, clump: usize, level: impl Fn(f64) -> f64) -> Vec<f64> {
        let source = self.source();
        let work_of_clump = source.run * source.tasks() as f64 * (1 + clump) as f64 / 2.0;
        let gap = work_of_clump / (load * self.scene.workers as f64);
        let mut moments = Vec::new();
        let mut at = source.during.start + gap * self.exponential();
        while at < self.end() {
            if self.rng.f64() < level(at - source.during.start) {
                moments.extend(std::iter::repeat_n(at, self.rng.usize(1..=clump)));
            }
            at += gap * self.exponential();
        }
        moments
    }

    fn source(&self) -> &'a Source {
        &self.scene.sources[self.index]
    }

    fn end(&self) -> f64 {
        self.source().during.end.min(self.scene.length)
    }

    fn exponential(&mut self) -> f64 {
        Shape::Exponential.draw(&mut self.rng)
    }
}

/// The table for [`Caller::tenants`]. Over all calls, the mean factor is 1.
fn zipf(count: usize, spread: f64, rng: &mut Rng) -> Vec<(f64, f64)> {
    let factors: Vec<f64> = (0..count).map(|_| spread.powf(rng.f64())).collect();
    let weights = || (1..=count).map(|rank| 1.0 / rank as f64);
    let calls: f64 = weights().sum();
    let work: f64 = weights().zip(&factors).map(|(a, b)| a * b).sum();
    let shares = weights().scan(0.0, |so_far, weight| {
        *so_far += weight / calls;
        Some(*so_far)
    });
    let factors = factors.iter().map(|factor| factor * calls / work);
    shares.zip(factors).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Step;

    #[test]
    fn a_source_offers_the_load_that_it_names() {
        let clumps = Arrivals::Steady {
            load: 5.0,
            clump: 7,
        };
        let tenants = Keys::Zipf {
            count: 50,
            spread: 30.0,
        };
        for shape in [
            Shape::Constant,
            Shape::NearlyConstant,
            Shape::Exponential,
            Shape::one_slow_in(100.0, 200.0),
            Shape::Lognormal(1.5),
            Shape::Pareto,
        ] {
            let source = Source::new(clumps.clone(), 0.01).shape(shape).keys(tenants);
            let scene = Scene::new("", 8, 200.0).with(source.steps(vec![Step::Tasks(2)]));
            let work: f64 = scene.calls().iter().map(|call| 2.0 * call.work).sum();
            let load = work / 8.0 / 200.0;
            assert!((load - 5.0).abs() < 0.25, "{shape:?}: {load}");
        }
    }
}
