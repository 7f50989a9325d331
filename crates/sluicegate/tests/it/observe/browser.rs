//! Headless Chromium, through the few WebDriver calls that the tests need.

use super::server::call;
use crate::support::PATIENCE;
use serde_json::{Value, json};
use std::io::{self, BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

// WebDriver's codes for keys.
pub(super) const TAB: char = '\u{e004}';
pub(super) const ENTER: char = '\u{e007}';
pub(super) const ESCAPE: char = '\u{e00c}';
pub(super) const HOME: char = '\u{e011}';
pub(super) const RIGHT: char = '\u{e014}';

pub(super) struct Browser {
    session: String,
    _driver: Driver,
}

struct Driver(Child);

impl Driver {
    /// The running driver and its port, unless that port was taken.
    ///
    /// Left to choose, chromedriver takes a port that is free for IPv6, and quits if it is not for
    /// IPv4. The system hands out none as low as these.
    fn start() -> Option<(Self, u16)> {
        let port = fastrand::u16(10_000..15_000);
        let driver = Command::new("chromedriver")
            .arg(format!("--port={port}"))
            .stdout(Stdio::piped())
            .spawn();
        let mut driver = Self(driver.expect("chromedriver is on the PATH"));
        let mut output = BufReader::new(driver.0.stdout.take().unwrap());
        let mut lines = (&mut output).lines().map(Result::unwrap);
        lines.find(|line| line.contains("successfully on port "))?;
        std::thread::spawn(move || io::copy(&mut output, &mut io::sink()));
        Some((driver, port))
    }
}

impl Browser {
    pub(super) fn open(url: &str) -> Self {
        let started = (0..5).find_map(|_| Driver::start());
        let (driver, port) = started.expect("chromedriver starts");

        let mut args = vec![
            "--headless",
            "--disable-gpu",
            "--disable-quic",
            "--disable-dev-shm-usage",
            "--no-first-run",
            "--disable-background-networking",
            "--disable-component-update",
            "--disable-sync",
            "--window-size=1280,900",
        ];
        if is_root() {
            // Chromium has no sandbox for root, and will not start without being told so.
            args.push("--no-sandbox");
        }
        let wanted = json!({"goog:chromeOptions": {"args": args}, "goog:loggingPrefs": {"browser": "WARNING"}});
        let sessions = format!("http://127.0.0.1:{port}/session");
        let (status, reply) = call(
            "POST",
            &sessions,
            Some(json!({"capabilities": {"alwaysMatch": wanted}})),
        );
        assert_eq!(status, 200, "{reply}");

        let session = format!(
            "{sessions}/{}",
            reply["value"]["sessionId"].as_str().unwrap()
        );
        let browser = Self {
            session,
            _driver: driver,
        };
        browser.post("url", json!({"url": url}));
        browser
    }

    #[track_caller]
    pub(super) fn eval(&self, expression: &str) -> Value {
        self.post(
            "execute/sync",
            json!({"script": format!("return {expression}"), "args": []}),
        )
    }

    /// Waits until a visible element that matches `selector` has `text` in it.
    #[track_caller]
    pub(super) fn await_text(&self, selector: &str, text: &str) {
        let selector = json!(selector);
        let text = json!(text);
        self.await_that(&format!(
            "[...document.querySelectorAll({selector})].some(e => e.checkVisibility() && e.textContent.includes({text}))"
        ));
    }

    #[track_caller]
    pub(super) fn await_that(&self, condition: &str) {
        let began = Instant::now();
        while self.eval(condition) != true {
            assert!(
                began.elapsed() < PATIENCE,
                "never {condition} in {}",
                self.eval("document.body.innerText")
            );
            std::thread::sleep(Duration::from_millis(50));
        }
    }

    pub(super) fn click(&self, selector: &str) {
        self.post(&format!("{}/click", self.element(selector)), json!({}));
    }

    pub(super) fn type_into(&self, selector: &str, text: &str) {
        let element = self.element(selector);
        self.post(&format!("{element}/clear"), json!({}));
        self.post(&format!("{element}/value"), json!({"text": text}));
    }

    /// Presses a key, wherever the focus is.
    pub(super) fn press(&self, key: char) {
        let actions = ["keyDown", "keyUp"].map(|kind| json!({"type": kind, "value": key}));
        let keyboard = json!({"type": "key", "id": "keyboard", "actions": actions});
        self.post("actions", json!({"actions": [keyboard]}));
    }

    /// Touches the middle of an element, and lifts the finger.
    pub(super) fn tap(&self, selector: &str) {
        let element = format!("document.querySelector({})", json!(selector));
        self.eval(&format!("{element}.scrollIntoView({{block: 'center'}})"));
        let actions = json!([
            {"type": "pointerMove", "origin": self.eval(&element), "x": 0, "y": 0},
            {"type": "pointerDown", "button": 0},
            {"type": "pointerUp", "button": 0},
        ]);
        let touch = json!({"pointerType": "touch"});
        let finger =
            json!({"type": "pointer", "id": "finger", "parameters": touch, "actions": actions});
        self.post("actions", json!({"actions": [finger]}));
    }

    /// Takes the size of a small phone.
    pub(super) fn become_phone(&self) {
        let size = json!({"width": 320, "height": 740, "deviceScaleFactor": 1, "mobile": true});
        let command = json!({"cmd": "Emulation.setDeviceMetricsOverride", "params": size});
        self.post("goog/cdp/execute", command);
    }

    #[track_caller]
    pub(super) fn await_focus(&self, selector: &str) {
        self.await_that(&format!(
            "document.activeElement.matches({})",
            json!(selector)
        ));
    }

    /// A property of the first element that matches `selector`.
    #[track_caller]
    pub(super) fn read(&self, selector: &str, property: &str) -> Value {
        self.eval(&format!(
            "document.querySelector({}).{property}",
            json!(selector)
        ))
    }

    /// The warnings and errors in the console, which include whatever the page's policy blocked.
    pub(super) fn complaints(&self) -> Value {
        self.post("se/log", json!({"type": "browser"}))
    }

    fn element(&self, selector: &str) -> String {
        let found = self.post(
            "element",
            json!({"using": "css selector", "value": selector}),
        );
        let id = found.as_object().unwrap().values().next().unwrap();
        format!("element/{}", id.as_str().unwrap())
    }

    #[track_caller]
    fn post(&self, command: &str, body: Value) -> Value {
        let (status, mut reply) = call("POST", &format!("{}/{command}", self.session), Some(body));
        assert_eq!(status, 200, "{command}: {reply}");
        reply["value"].take()
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        call("DELETE", &self.session, None);
    }
}

impl Drop for Driver {
    fn drop(&mut self) {
        drop(self.0.kill().and_then(|()| self.0.wait()));
    }
}

fn is_root() -> bool {
    Command::new("id")
        .arg("-u")
        .output()
        .is_ok_and(|id| id.stdout == b"0\n")
}
