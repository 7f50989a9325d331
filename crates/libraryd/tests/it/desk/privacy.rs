//! No name stays in the browser after a sign-out or an erasure.

use serde_json::json;

use super::{DUNE, Desk, EMMA, PLAIN, Setup, on_each_setup};
use crate::support::{TOKEN, eventually};

on_each_setup!(signing_out_leaves_nothing_in_any_tab_or_behind_back);

/// Records what a page says at the moment when the back/forward cache revives it.
const WATCH: &str = "addEventListener('pageshow', e => e.persisted
    && localStorage.setItem('revived ' + location.pathname, document.body.innerText))";

fn signing_out_leaves_nothing_in_any_tab_or_behind_back(setup: Setup) {
    let desk = Desk::open(setup, &[]);
    let page = &desk.page;
    let others = [
        ("/", "Librarian sign-in", "Who is borrowing?"),
        ("/ops", "Token", "libraryd-writer"),
    ];
    let tabs = others.map(|(path, field, inside)| {
        let tab = page.new_tab();
        page.go(&desk.url(path))
            .click(field)
            .enter(TOKEN)
            .sees(inside);
        tab
    });
    let docs = page.new_tab();
    page.go(&desk.url("/docs/")).sees("Authorize");
    page.eval(&format!("void ui.preauthorizeApiKey('token', '{TOKEN}')"));

    page.new_tab();
    page.go(&desk.url("/"))
        .click("Librarian sign-in")
        .enter(TOKEN)
        .at("Who is");
    page.enter("ada")
        .enter(DUNE)
        .enter("#9")
        .sees("No book has that number");
    page.click("Members").sees("Bo Lind").eval(WATCH);
    page.click("Live status")
        .click("Token")
        .enter(TOKEN)
        .sees("libraryd-writer");
    page.click("Desk").sees("No book has that number");
    page.click("Sign out").sees("Librarian sign-in");
    let is_clean = || !page.holds("Lind") && !page.holds(TOKEN);
    assert!(is_clean());

    page.post("/back", json!({}));
    page.sees("LIBRARYD_TOKEN");
    assert!(is_clean() && !page.text().contains("libraryd-writer"));
    page.post("/back", json!({}));
    page.sees("Librarian sign-in");
    assert_eq!(
        page.eval("localStorage.getItem('revived /')"),
        "",
        "the cache is on, and shows nothing"
    );
    assert!(is_clean());

    for (tab, (_, field, inside)) in tabs.iter().zip(others) {
        page.switch_to(tab).stops_saying(inside).sees(field);
        assert!(is_clean());
    }
    page.switch_to(&docs);
    eventually("the API's page has no token", || {
        page.eval("window.ui?.authSelectors.authorized().size") == 0
    });
}

#[test]
#[ignore = "needs chromium and chromedriver"]
fn signing_out_asks_first_if_any_tab_has_unfinished_scans() {
    let desk = Desk::serving_ada(PLAIN, &[]);
    let page = &desk.page;
    let first = page.new_tab();
    page.go(&desk.url("/"))
        .click("Librarian sign-in")
        .enter(TOKEN)
        .at("Who is");
    page.enter("lind")
        .enter(DUNE)
        .sees("answer the question first");
    page.new_tab();
    page.go(&desk.url("/"))
        .click("Librarian sign-in")
        .enter(TOKEN)
        .at("Who is");
    page.click("Sign out")
        .sees("drops 2 scans or changes")
        .click("Sign out anyway");
    page.switch_to(&first).sees("Librarian sign-in");
    assert!(!page.holds("Lind"));
}

#[test]
#[ignore = "needs chromium and chromedriver"]
fn an_erased_name_leaves_the_notices_and_the_hidden_views() {
    let desk = Desk::serving_ada(PLAIN, &[]);
    let page = &desk.page;
    page.enter(EMMA)
        .enter(EMMA)
        .sees("They already have")
        .click("Return")
        .enter(EMMA);
    page.sees("Took back")
        .click("Members")
        .keys("Ada Lind")
        .sees("1 member\n");
    page.click("Edit: Ada")
        .click("Erase…")
        .click("Erase")
        .sees("Erased member no. 1")
        .sees("Bo Lind");
    assert!(!page.holds("Ada"));
}
