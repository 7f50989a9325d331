//! Headless Chromium, driven as a person would: by what is written on the page, and by keys.

use std::io::{self, BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};

use crate::support::eventually;

pub(crate) const ENTER: &str = "\u{e007}";
pub(crate) const DOWN: &str = "\u{e015}";
pub(crate) const ESCAPE: &str = "\u{e00c}";

pub(crate) struct Browser {
    driver: Child,
    url: String,
}

impl Browser {
    pub(crate) fn open(page: &str) -> Self {
        let mut command = Command::new("chromedriver");
        let driver = command.arg("--port=0").stdout(Stdio::piped()).spawn();
        let mut driver = driver.expect("chromedriver is on the PATH");
        let mut output = BufReader::new(driver.stdout.take().unwrap());
        let mut lines = (&mut output).lines().map(Result::unwrap);
        let ready = lines.find(|line| line.contains("successfully")).unwrap();
        std::thread::spawn(move || io::copy(&mut output, &mut io::sink()));
        let port = ready.rsplit(' ').next().unwrap().trim_end_matches('.');
        let url = format!("http://127.0.0.1:{port}/session");
        let mut browser = Self { driver, url };

        let flags = "--headless --disable-gpu --disable-quic --disable-dev-shm-usage --no-first-run \
            --disable-background-networking --disable-component-update --disable-sync \
            --window-size=1200,900 --lang=en-US";
        // Chromium has no sandbox for root, and will not start without being told so.
        let root = nix::unistd::Uid::effective()
            .is_root()
            .then_some("--no-sandbox");
        let args = Vec::from_iter(flags.split(' ').chain(root));
        let wanted = json!({"alwaysMatch": {"goog:chromeOptions": {"args": args}}});
        let session = browser.post("", json!({"capabilities": wanted}));
        browser.url += &format!("/{}", session["sessionId"].as_str().unwrap());
        browser.post("/url", json!({"url": page}));
        browser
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

    /// All that is visible.
    pub(crate) fn text(&self) -> String {
        self.eval("document.body.innerText")
            .as_str()
            .unwrap()
            .into()
    }

    #[track_caller]
    pub(crate) fn sees(&self, text: &str) -> &Self {
        eventually(&format!("the page says {text:?}"), || {
            self.text().contains(text)
        });
        self
    }

    /// Waits until the cursor is in the field with this label, or on the button with this name.
    #[track_caller]
    pub(crate) fn at(&self, name: &str) -> &Self {
        let focused =
            "(e => e.ariaLabel ?? (e.labels?.[0] ?? e).innerText)(document.activeElement)";
        eventually(&format!("the cursor is at {name:?}"), || {
            self.eval(focused).as_str().unwrap().starts_with(name)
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
    /// Fails the test after a script error, or anything that the page's policy has blocked.
    fn drop(&mut self) {
        let mut faults = Vec::new();
        if !std::thread::panicking() {
            faults =
                serde_json::from_value(self.post("/se/log", json!({"type": "browser"}))).unwrap();
            faults
                .retain(|entry: &Value| entry["level"] == "SEVERE" && entry["source"] != "network");
        } else if !self.url.ends_with("/session") {
            eprintln!("The page said:\n{}", self.text());
        }
        self.delete("");
        _ = self.driver.kill().and_then(|()| self.driver.wait());
        assert!(faults.is_empty(), "{faults:?}");
    }
}
