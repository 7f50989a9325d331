//! Requests to stop. Each counts from when [`Signals`] is made, even while nobody waits for it.

use std::io;

#[cfg(unix)]
use tokio::signal::unix::{Signal, SignalKind, signal};
#[cfg(windows)]
use tokio::signal::windows::{CtrlBreak, CtrlC, CtrlClose, ctrl_break, ctrl_c, ctrl_close};

/// The last comes when the terminal is closed.
#[cfg(unix)]
pub(super) struct Signals(Signal, Signal, Option<Signal>);
#[cfg(windows)]
pub(super) struct Signals(CtrlC, CtrlBreak, Option<CtrlClose>);

impl Signals {
    #[cfg(unix)]
    pub(super) fn new() -> io::Result<Self> {
        let hangup = (!is_hangup_ignored()).then(|| signal(SignalKind::hangup()));
        Ok(Self(
            signal(SignalKind::interrupt())?,
            signal(SignalKind::terminate())?,
            hangup.transpose()?,
        ))
    }

    #[cfg(windows)]
    pub(super) fn new() -> io::Result<Self> {
        Ok(Self(ctrl_c()?, ctrl_break()?, Some(ctrl_close()?)))
    }

    /// A closed terminal counts only here. It often sends two signals, and the second is no request
    /// to skip the drain.
    pub(super) async fn first(&mut self) {
        let Some(mut closed) = self.2.take() else {
            return self.next().await;
        };
        tokio::select! {
            () = self.next() => {}
            _ = closed.recv() => {}
        }
        self.2 = Some(closed);
    }

    pub(super) async fn next(&mut self) {
        tokio::select! {
            _ = self.0.recv() => {}
            _ = self.1.recv() => {}
        }
    }
}

/// Whether the process was started to outlive its terminal, as by `nohup`. Asking the system takes
/// `unsafe`. A child inherits an ignored signal, so this sees whether one survives it.
#[cfg(unix)]
fn is_hangup_ignored() -> bool {
    let mut shell = std::process::Command::new("/bin/sh");
    let ended = shell.args(["-c", "kill -s HUP $$"]).status();
    ended.is_ok_and(|status| status.success())
}
