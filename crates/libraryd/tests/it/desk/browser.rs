//! A headless browser, driven as a person would: by what is written on the page, and by keys.

use std::io::{self, BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde_json::{Value, json};

use crate::support::eventually;

pub(crate) const ENTER: &str = "\u{e007}";
pub(crate) const DOWN: &str = "\u{e015}";
pub(crate) const ESCAPE: &str = "\u{e00c}";

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Engine {
    Chromium,
    Firefox,
}

impl Engine {
    /// The running driver and its port, unless that port was taken.
    ///
    /// Left to choose, chromedriver takes a port that is free for IPv6, and quits if it is not for
    /// IPv4. The system hands out none as low as these.
    fn start_driver(self) -> Option<(Child, u16)> {
        let (program, ready) = match self {
            Self::Chromium => ("chromedriver", "successfully on port "),
            Self::Firefox => ("geckodriver", "Listening on 127.0.0.1:"),
        };
        let port = fastrand::u16(10_000..15_000);
        let mut command = Command::new(program);
        if self == Self::Firefox {
            command.arg("--websocket-port=0").stderr(Stdio::null());
        }
        command.arg(format!("--port={port}")).stdout(Stdio::piped());
        let driver = command.spawn();
        let mut driver = driver.unwrap_or_else(|error| panic!("cannot run {program}: {error}"));
        let mut output = BufReader::new(driver.stdout.take().unwrap());
        if !(&mut output).lines().any(|it| it.unwrap().contains(ready)) {
            driver.wait().unwrap();
            return None;
        }
        std::thread::spawn(move || io::copy(&mut output, &mut io::sink()));
        Some((driver, port))
    }

    fn capabilities(self) -> Value {
        if self == Self::Firefox {
            let prefs = json!({"intl.locale.requested": "en-US", "network.proxy.type": 0});
            let args = ["-headless", "--width=1200", "--height=900"];
            return json!({"moz:firefoxOptions": {"args": args, "prefs": prefs}});
        }
        let flags = "--headless --disable-gpu --disable-quic --disable-dev-shm-usage --no-first-run \
            --disable-background-networking --disable-component-update --disable-sync \
            --window-size=1200,900 --lang=en-US --enable-features=BackForwardCache";
        // Chromium has no sandbox for root, and will not start without being told so.
        let root = nix::unistd::Uid::effective()
            .is_root()
            .then_some("--no-sandbox");
        json!({"goog:chromeOptions": {"args": Vec::from_iter(flags.split(' ').chain(root))}})
    }
}

pub(crate) struct Browser {
    engine: Engine,
    driver: Child,
    url: String,
}

impl Browser {
    pub(crate) fn open(page: &str) -> Self {
        Self::open_in(Engine::Chromium, page)
    }

    pub(crate) fn open_in(engine: Engine, page: &str) -> Self {
        let started = (0..5).find_map(|_| engine.start_driver());
        let (driver, port) = started.expect("the driver starts");
        let url = format!("http://127.0.0.1:{port}/session");
        let mut browser = Self {
            engine,
            driver,
            url,
        };

        let wanted = json!({"capabilities": {"alwaysMatch": engine.capabilities()}});
        let session = browser.post("", wanted);
        browser.url += &format!("/{}", session["sessionId"].as_str().unwrap());
        browser.go(page);
        browser
    }

    pub(crate) fn go(&self, url: &str) -> &Self {
        self.post("/url", json!({"url": url}));
        self
    }

    pub(crate) fn reload(&self) -> &Self {
        self.post("/refresh", json!({}));
        self
    }

    /// Opens a tab and moves to it. Gives its handle.
    pub(crate) fn new_tab(&self) -> Value {
        let tab = self.post("/window/new", json!({"type": "tab"}))["handle"].take();
        self.switch_to(&tab);
        tab
    }

    pub(crate) fn switch_to(&self, tab: &Value) -> &Self {
        self.post("/window", json!({"handle": tab}));
        self
    }

    pub(crate) fn close_tab(&self) {
        self.delete("/window");
    }

    #[track_caller]
    pub(crate) fn post(&self, command: &str, body: Value) -> Value {
        let request = ureq::post(format!("{}{command}", self.url)).config();
        let request = request.proxy(None).http_status_as_error(false).build();
        let mut reply = request.send(body.to_string()).unwrap();
        let text = reply.body_mut().read_to_string().unwrap();
        assert_eq!(reply.status(), 200, "{command}: {text}");
        serde_json::from_str::<Value>(&text).unwrap()["value"].take()
    }

    #[track_caller]
    pub(crate) fn eval(&self, expression: &str) -> Value {
        let script = format!("return {expression}");
        self.post("/execute/sync", json!({"script": script, "args": []}))
    }

    /// Evaluates to a text, once the page has loaded. A page may reload itself at any time.
    fn read(&self, expression: &str) -> String {
        let mut text = Value::Null;
        eventually("the page has loaded", || {
            text = self.eval(&format!(
                "document.readyState == 'complete' && ({expression})"
            ));
            text.is_string()
        });
        text.as_str().unwrap().into()
    }

    /// All that is visible.
    pub(crate) fn text(&self) -> String {
        self.read("document.body.innerText")
    }

    #[track_caller]
    pub(crate) fn sees(&self, text: &str) -> &Self {
        eventually(&format!("the page says {text:?}"), || {
            self.text().contains(text)
        });
        self
    }

    #[track_caller]
    pub(crate) fn stops_saying(&self, text: &str) -> &Self {
        eventually(&format!("the page no longer says {text:?}"), || {
            !self.text().contains(text)
        });
        self
    }

    /// Whether `text` is anywhere in the page, even hidden, or in its storage.
    pub(crate) fn holds(&self, text: &str) -> bool {
        let all = "document.documentElement.outerHTML + JSON.stringify([
            sessionStorage, localStorage, [...document.querySelectorAll('input, textarea')].map(e => e.value)])";
        self.read(all).contains(text)
    }

    /// The words of the page's PDF, with single spaces between them.
    pub(crate) fn printed(&self) -> String {
        let pdf = self.post("/print", json!({}));
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(
            &file,
            BASE64_STANDARD.decode(pdf.as_str().unwrap()).unwrap(),
        )
        .unwrap();
        let mut command = Command::new("pdftotext");
        let output = command.arg("-layout").arg(file.path()).arg("-").output();
        let text = String::from_utf8(output.expect("pdftotext is on the PATH").stdout).unwrap();
        Vec::from_iter(text.split_whitespace()).join(" ")
    }

    /// Waits until the cursor is in the field with this label, or on the button with this name.
    #[track_caller]
    pub(crate) fn at(&self, name: &str) -> &Self {
        let focused =
            "(e => e.ariaLabel ?? (e.labels?.[0] ?? e).innerText)(document.activeElement)";
        eventually(&format!("the cursor is at {name:?}"), || {
            self.read(focused).starts_with(name)
        });
        self
    }

    /// Types wherever the cursor is.
    pub(crate) fn keys(&self, text: &str) -> &Self {
        let press = |key| ["keyDown", "keyUp"].map(|kind| json!({"type": kind, "value": key}));
        self.act("key", text.chars().flat_map(press).collect())
    }

    /// Types, and presses Enter.
    pub(crate) fn enter(&self, text: &str) -> &Self {
        self.keys(&format!("{text}{ENTER}"))
    }

    #[track_caller]
    pub(crate) fn click(&self, name: &str) -> &Self {
        self.clicks(name, 1)
    }

    /// Clicks on the link, button or label whose name starts with `name`, once it has settled.
    #[track_caller]
    pub(crate) fn clicks(&self, name: &str, times: usize) -> &Self {
        let place = format!(
            "(e => e && (e.scrollIntoView({{block: 'center'}}), e.getBoundingClientRect().toJSON()))(
                [...(document.querySelector('dialog[open]') ?? document).querySelectorAll('a, button, label')].find(e =>
                    e.checkVisibility() && !e.disabled && !document.querySelector('ul[aria-busy]')
                        && (e.ariaLabel ?? e.innerText).startsWith({})))",
            json!(name)
        );
        let mut found = Value::Null;
        eventually(&format!("{name:?} can be clicked"), || {
            found = self.eval(&place);
            found.is_object()
        });
        let [x, y] = ["x", "y"].map(|axis| found[axis].as_f64().unwrap() as i64 + 8);
        let mut actions = vec![json!({"type": "pointerMove", "x": x, "y": y, "duration": 0})];
        for _ in 0..times {
            actions.extend(
                ["pointerDown", "pointerUp"].map(|kind| json!({"type": kind, "button": 0})),
            );
        }
        self.act("pointer", actions);
        // Otherwise the driver would count the next click as one more of these.
        self.delete("/actions");
        self
    }

    fn act(&self, device: &str, actions: Vec<Value>) -> &Self {
        let source = json!({"type": device, "id": device, "actions": actions});
        self.post("/actions", json!({"actions": [source]}));
        self
    }

    fn delete(&self, command: &str) {
        let request = ureq::delete(format!("{}{command}", self.url));
        _ = request.config().proxy(None).build().call();
    }
}

impl Drop for Browser {
    /// Fails the test after a script error, or anything that the page's policy has blocked. Only
    /// Chromium's driver tells of those.
    fn drop(&mut self) {
        let mut faults = Vec::new();
        if std::thread::panicking() {
            if !self.url.ends_with("/session") {
                eprintln!(
                    "The page said:\n{}",
                    self.eval("document.body?.innerText")
                        .as_str()
                        .unwrap_or_default()
                );
            }
        } else if self.engine == Engine::Chromium {
            faults =
                serde_json::from_value(self.post("/se/log", json!({"type": "browser"}))).unwrap();
            faults
                .retain(|entry: &Value| entry["level"] == "SEVERE" && entry["source"] != "network");
        }
        self.delete("");
        _ = self.driver.kill().and_then(|()| self.driver.wait());
        assert!(faults.is_empty(), "{faults:?}");
    }
}
