//! Looking after the members and the catalogue.

use serde_json::json;

use super::{DUNE, Desk, EMMA, PLAIN};

#[test]
#[ignore = "needs chromium and chromedriver"]
fn members_are_added_edited_and_erased() {
    let desk = Desk::open(PLAIN, &[]).sign_in();
    let Desk { page, api, .. } = &desk;
    page.click("Members")
        .sees("2 members")
        .click("Add a member")
        .at("Name");
    page.keys("Cy Moss")
        .click("Email")
        .enter("cy")
        .sees("Email: must look like");
    page.enter("@example.org").sees("3 members");
    page.click("Edit: Cy Moss")
        .click("Group")
        .keys("4A")
        .click("Own limit")
        .keys("30")
        .click("May borrow")
        .click("Save")
        .sees("may not borrow");
    let cy = json!({"id": 3, "name": "Cy Moss", "email": "cy@example.org", "active": false, "group": "4A", "maxLoans": 30});
    assert_eq!(api.get("/api/members/3").expect(200), cy);

    api.borrow(1, 1).send().id();
    page.click("Edit: Ada")
        .click("Erase…")
        .click("Erase")
        .sees("They still have books");
    page.click("Edit: Bo")
        .click("Erase…")
        .click("Erase")
        .sees("Erased member no. 2");
    assert_eq!(api.column("/api/members", "id"), json!([1, 3]));
    page.sees("2 members")
        .click("Loans: Ada")
        .at("Book to lend")
        .sees("Dune");
}

#[test]
#[ignore = "needs chromium and chromedriver"]
fn anyone_searches_and_a_librarian_edits_books_whose_text_stays_text() {
    let desk = Desk::open(PLAIN, &[]);
    desk.page
        .at("Search the catalogue")
        .keys("DUNE")
        .sees("1 book\n")
        .sees("2 of 2 on the shelf");
    assert!(!desk.page.text().contains("Edit"));
    desk.page
        .click("Librarian sign-in")
        .enter("wröng")
        .sees("That is not the server's token");
    desk.page
        .click("Cancel")
        .reload()
        .keys("dnue")
        .sees("Nothing matches that. For “dune”: 1 book")
        .reload();

    let desk = desk.sign_in();
    let Desk { page, api, .. } = &desk;
    let markup = "<img src=x onerror=alert(1)>";
    page.click("Books")
        .at("Search")
        .click("Add a book")
        .at("Title")
        .keys(markup);
    page.click("ISBN")
        .enter(DUNE)
        .at("Year")
        .enter("1901")
        .sees("Another book has this ISBN");
    page.eval("document.querySelector('[name=isbn]').value = ''");
    page.click("Save")
        .sees("4 books")
        .sees(&format!("Added “{markup}”"));
    assert_eq!(page.eval("document.images.length"), 0);

    page.click("Edit: Kim").at("Title");
    api.patch("/api/books/3", json!({"copies": 7})).expect(200);
    page.click("Author")
        .enter("Kipling")
        .sees("7 of 7 on the shelf");
    page.click("Edit: Emma")
        .click("Delete…")
        .click("Delete")
        .sees("Deleted “Emma”");
    assert_eq!(
        api.column("/api/books", "author"),
        json!([null, "Kipling", null])
    );
}

#[test]
#[ignore = "needs chromium and chromedriver"]
fn nothing_is_cut_off_or_covered_on_a_phone() {
    let desk = Desk::serving_ada(PLAIN, &[]);
    let Desk { page, api, .. } = &desk;
    api.patch("/api/books/1", json!({"title": "Dune".repeat(40)}))
        .expect(200);
    let phone = json!({"width": 320, "height": 640, "deviceScaleFactor": 1, "mobile": false});
    let command = json!({"cmd": "Emulation.setDeviceMetricsOverride", "params": phone});
    page.post("/goog/cdp/execute", command);
    let fits = || {
        assert_eq!(
            page.eval("document.documentElement.scrollWidth <= innerWidth"),
            true
        )
    };
    page.enter(DUNE)
        .enter(EMMA)
        .enter("#9")
        .sees("2 books")
        .sees("No book has that number");
    fits();
    let is_uncovered = "e => (e.scrollIntoView({block: 'start'}), (({x, y}) =>
        e.contains(document.elementFromPoint(x + 9, y + 9)))(e.getBoundingClientRect()))";
    let controls =
        "[...document.querySelectorAll('#borrower button:not([hidden]), #borrower input')]";
    assert_eq!(
        page.eval(&format!("{controls}.every({is_uncovered})")),
        true
    );
    for (view, text) in [
        ("Return", "2 open loans"),
        ("Members", "2 members"),
        ("Books", "3 books"),
    ] {
        page.click(view).sees(text);
        fits();
    }
}
