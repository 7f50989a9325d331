//! A seeded day at the desk, on which everything goes wrong. `DESK_SEED` plays another.

use fastrand::Rng;
use serde_json::{Value, json};

use super::browser::ESCAPE;
use super::{DUNE, Desk, EMMA, Setup, on_each_setup};
use crate::support::{Server, TOKEN, eventually};

on_each_setup!(the_records_are_what_the_page_said_in_her_order);

const SEEDS: [u64; 3] = [1, 2, 5];
/// Few enough that the page keeps a notice of each.
const STEPS: usize = 90;
const TOKENS: [&str; 2] = [TOKEN, "another-token"];
/// Each code, and what a notice calls it. The last is a tin of beans.
const BOOKS: [(&str, &str); 8] = [
    (DUNE, "Dune"),
    (DUNE, "Dune"),
    (DUNE, "Dune"),
    (EMMA, "Emma"),
    (EMMA, "Emma"),
    ("#3", "Kim"),
    ("#3", "Kim"),
    ("036000291452", "036000291452"),
];
/// What she types, and whom it can mean.
const NAMES: [(&str, &[&str]); 6] = [
    ("moss", &["Cy Moss"]),
    ("ada", &["Ada Lind"]),
    ("bo", &["Bo Lind"]),
    ("cy", &["Cy Moss"]),
    ("lind", &["Ada Lind", "Bo Lind"]),
    ("nobody", &[]),
];

/// A scan or an undo.
#[derive(Debug)]
struct Deed {
    /// The time on the notice that it got at once.
    at: String,
    /// The audit action that it asks for.
    action: &'static str,
    book: String,
    /// The only members whom it may be recorded for.
    members: Vec<String>,
}

struct Day {
    desk: Desk,
    rng: Rng,
    /// The server that has the second of [`TOKENS`].
    other: Server,
    /// Which of them is in use.
    token: usize,
    /// Whom she has named, or `None` under Return.
    lending_to: Option<&'static [&'static str]>,
    deeds: Vec<Deed>,
}

fn the_records_are_what_the_page_said_in_her_order(setup: Setup) {
    match std::env::var("DESK_SEED") {
        Ok(seed) => play(setup, seed.parse().unwrap()),
        Err(_) => SEEDS.into_iter().for_each(|seed| play(setup, seed)),
    }
}

fn play(setup: Setup, seed: u64) {
    println!("seed {seed}");
    let limit = ("MAX_LOANS", "2");
    let desk = Desk::open(setup, &[limit]).sign_in();
    desk.api.enrol("Cy Moss").send().id();
    // Dune is scarce, and Cy may have a class set of the others.
    desk.api
        .patch("/api/members/3", json!({"maxLoans": 20}))
        .expect(200);
    for book in ["/api/books/2", "/api/books/3"] {
        desk.api.patch(book, json!({"copies": 9})).expect(200);
    }
    let mut day = Day {
        other: Server::start(&desk.db, &[limit, ("TOKEN", TOKENS[1])]),
        desk,
        rng: Rng::with_seed(seed),
        token: 0,
        lending_to: Some(&[]),
        deeds: Vec::new(),
    };
    (0..STEPS).for_each(|_| day.step());
    day.settle();
    day.check();
}

impl Day {
    fn step(&mut self) {
        let Desk {
            page, proxy, api, ..
        } = &self.desk;
        match self.rng.u8(..100) {
            0..45 => self.scan(),
            45..60 => self.name_a_member(),
            60..68 => {
                page.click("Return");
                self.lending_to = None;
            }
            68..74 => self.undo(),
            74..80 => {
                page.reload();
                self.lending_to = self.lending_to.map(|_| &[][..]);
                // The reload has ended the member's turn, which she may not notice.
                if self.rng.u8(..4) > 0 {
                    self.name_a_member();
                }
            }
            80..85 => proxy.state().dead = true,
            85..88 => proxy.state().losing = true,
            88..91 => {
                self.token = 1 - self.token;
                proxy.state().server = [api.0, self.other.0][self.token];
            }
            91..94 => drop(self.press(".asking button")),
            _ => self.settle(),
        }
    }

    fn name_a_member(&mut self) {
        let (typed, members) = self.rng.choice(NAMES).unwrap();
        match self.lending_to {
            Some(_) => self.desk.page.keys(ESCAPE),
            None => self.desk.page.click("Lend"),
        };
        self.desk.page.enter(typed);
        self.lending_to = Some(members);
    }

    fn scan(&mut self) {
        let (code, title) = self.rng.choice(BOOKS).unwrap();
        self.desk.page.enter(code);
        let anybody = ["Ada Lind", "Bo Lind", "Cy Moss"];
        self.deeds.push(Deed {
            at: self.newest_notice(),
            action: self.lending_to.map_or("return", |_| "borrow"),
            book: title.into(),
            members: self
                .lending_to
                .unwrap_or(&anybody)
                .iter()
                .map(|&name| name.into())
                .collect(),
        });
    }

    fn undo(&mut self) {
        if let Some(notice) = self.press(".done button") {
            let (action, book, member) = claim(&notice);
            self.deeds.push(Deed {
                at: self.newest_notice(),
                action: if action == "return" {
                    "reopen"
                } else {
                    "return"
                },
                book,
                members: vec![member],
            });
        }
    }

    fn newest_notice(&self) -> String {
        let times = "[...document.querySelectorAll('#happenings time')].map(time => time.dateTime)";
        let newest = self.desk.page.eval(&format!("{times}.sort().pop()"));
        newest.as_str().unwrap().into()
    }

    /// Presses one of some buttons of the notices, if there are any. Gives its notice.
    fn press(&mut self, buttons: &str) -> Option<String> {
        let script = format!(
            "(all => (b => b && [b.closest('li').textContent, b.click()][0])(all[{} % all.length]))(
                document.querySelectorAll('#notices {buttons}'))",
            self.rng.u16(..)
        );
        self.desk.page.eval(&script).as_str().map(String::from)
    }

    /// Mends the network, and signs in and answers questions until nothing waits.
    fn settle(&mut self) {
        self.desk.proxy.state().dead = false;
        self.desk.proxy.state().losing = false;
        eventually("nothing waits", || {
            if self.desk.page.text().contains("The token has changed") {
                self.desk
                    .page
                    .eval("document.getElementById('sign-in-again').click()");
                // The scanner does not wait for her.
                self.scan();
                self.desk
                    .page
                    .at("Token")
                    .enter(TOKENS[self.token])
                    .stops_saying("Sign in again");
            }
            self.press(".asking button");
            self.desk
                .page
                .eval("document.querySelectorAll('#notices :is(.waiting, .asking)').length")
                == 0
        });
    }

    fn check(&self) {
        let notices = self.desk.page.reload().eval(
            "[...document.querySelectorAll('#happenings li')]
                .map(li => [li.querySelector('time').dateTime, li.className, li.textContent, li.checkVisibility()]).sort()",
        );
        let mut notices: Vec<(String, String, String, bool)> =
            serde_json::from_value(notices).unwrap();
        notices.retain(|(_, _, text, _)| !text.starts_with("Could not find the member"));
        let done = notices.iter().filter(|notice| notice.1 == "done");
        let done_at = Vec::from_iter(done.map(|notice| notice.0.clone()));
        let mut notices = notices.into_iter().peekable();

        let mut said = Vec::new();
        for (index, deed) in self.deeds.iter().enumerate() {
            let Some((_, state, text, is_shown)) = notices.next_if(|notice| notice.0 == deed.at)
            else {
                // A refusal goes only when the same action succeeds.
                let is_repeat = |later: &Deed| {
                    (later.action, &later.book) == (deed.action, &deed.book)
                        && done_at.contains(&later.at)
                };
                assert!(
                    self.deeds[index + 1..].iter().any(is_repeat),
                    "no notice for {deed:?}"
                );
                continue;
            };
            assert!(
                text.contains(&format!("“{}”", deed.book)),
                "{text} for {deed:?}"
            );
            if state == "done" {
                let (action, book, member) = claim(&text);
                assert!(
                    action == deed.action && deed.members.contains(&member),
                    "{text} for {deed:?}"
                );
                said.push(json!([book, action, member]));
            } else {
                assert!(state == "refused" && is_shown, "{text}");
            }
        }

        assert_eq!(notices.next(), None);

        let api = &self.desk.api;
        let audit = api.get("/api/audit?size=100").expect(200);
        let record = |entry: &Value| {
            let loan = api
                .get(&format!("/api/loans/{}", entry["loanId"]))
                .expect(200);
            json!([loan["bookTitle"], entry["action"], loan["memberName"]])
        };
        let mut recorded = Vec::from_iter(audit["items"].as_array().unwrap().iter().map(record));
        // While a question is open, other books go ahead.
        for list in [&mut said, &mut recorded] {
            list.sort_by_key(|entry| entry[0].to_string());
        }
        assert_eq!(recorded, said);
        assert!(!said.is_empty());
        println!(
            "{} of {} scans and undos were recorded",
            said.len(),
            self.deeds.len()
        );
    }
}

/// The action, the book and the member of a notice that says that something is done.
fn claim(notice: &str) -> (&'static str, String, String) {
    let (verb, rest) = notice.split_once('“').unwrap();
    let (book, rest) = rest.split_once('”').unwrap();
    let action = match verb {
        "Lent " => "borrow",
        "Took back " => "return",
        _ => "reopen",
    };
    let mut names = NAMES.iter().flat_map(|(_, names)| names.iter());
    let member = names.find(|&&name| rest.contains(name)).unwrap();
    (action, book.into(), member.to_string())
}
