//! What passes between a caller and a server.

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, try_join_all};
use scenes::{Call, Fate, Source, Step};

use super::stage::Stage;

/// Whatever answers a trial's calls. It may own a pool or a runtime, so drop it outside async code.
pub struct Server {
    pub(super) answer: Box<dyn Fn(Job) -> BoxFuture<'static, Fate> + Send + Sync>,
    /// Whether it answers by itself at a deadline that it was told. If not, the caller leaves then.
    pub(super) keeps_deadlines: bool,
}

impl Server {
    /// A server that sees a caller leave when its future is dropped.
    pub fn new<F>(answer: impl Fn(Job) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Fate> + Send + 'static,
    {
        Self {
            answer: Box::new(move |job| answer(job).boxed()),
            keeps_deadlines: false,
        }
    }
}

/// One try of one call.
pub struct Job {
    /// The index of its answer in the history. No other call of the trial has the same.
    pub index: usize,
    pub(super) call: Call,
    /// When its caller gives up, unless that is hidden from the server.
    pub(super) deadline: Option<Instant>,
    pub(super) stage: Arc<Stage>,
}

/// The body of a task.
pub(super) type Work = Box<dyn FnOnce() + Send>;

impl Job {
    /// Whose call it is.
    pub fn key(&self) -> u64 {
        self.call.key
    }

    pub(super) fn source(&self) -> &Source {
        &self.stage.scene.sources[self.call.source]
    }

    /// Goes through the handler's steps, and gives each task to `run`.
    pub(super) async fn handle<F>(&self, run: impl Fn(Work) -> F) -> Fate
    where
        F: Future<Output = Result<(), Fate>>,
    {
        let mut has_run = false;
        for step in &self.source().steps {
            match *step {
                Step::Await(time) => tokio::time::sleep(Duration::from_secs_f64(time)).await,
                Step::Tasks(count) => {
                    match try_join_all((0..count).map(|_| run(self.work()))).await {
                        Ok(_) => has_run = true,
                        Err(Fate::Refused) if has_run => return Fate::RefusedMidway,
                        Err(fate) => return fate,
                    }
                }
            }
        }
        Fate::Served
    }

    fn work(&self) -> Work {
        let stage = Arc::clone(&self.stage);
        let index = self.index;
        let work = self.call.work;
        Box::new(move || stage.sleep(index, work))
    }
}

/// What `future` gives, or `None` if the deadline comes first.
pub(super) async fn until<F: Future>(deadline: Option<Instant>, future: F) -> Option<F::Output> {
    match deadline {
        Some(deadline) => tokio::time::timeout_at(deadline.into(), future).await.ok(),
        None => Some(future.await),
    }
}
