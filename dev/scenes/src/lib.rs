//! Traffic as data. The pool's simulator plays it in simulated time, and the benchmarks on threads.
//!
//! A [`Scene`] has some [`Source`]s of calls and some [`Event`]s. Whoever plays it returns a
//! [`History`], from which the figures follow. Times are in seconds, and a *load* of 1 would keep
//! every worker busy.
//!
//! ```
//! use scenes::{Scene, Source};
//!
//! let scene = Scene::new("twice too much", 8, 10.0).with(Source::steady(2.0, 0.02));
//! let work: f64 = scene.calls().iter().map(|call| call.work).sum();
//! assert!((150.0..170.0).contains(&work));
//! ```

mod calls;
mod downstream;
pub mod fairness;
mod harm;
mod history;
pub mod overload;
mod random;
mod scene;
mod shape;
mod source;

pub use calls::{Call, Caller};
pub use downstream::{CPUS, Downstream};
pub use harm::harm;
pub use history::{Answer, Fate, History, Run, Selection};
pub use scene::{Event, Scene};
pub use shape::Shape;
pub use source::{Arrivals, Habit, Keys, Leaving, Priority, Role, Source, Step};
