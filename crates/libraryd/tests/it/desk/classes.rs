//! Pasted class lists.

use serde_json::{Value, json};

use super::{Browser, Desk, PLAIN};

fn paste<'a>(page: &'a Browser, list: &str) -> &'a Browser {
    page.click("Paste a class list").at("One member a line");
    let paste = "(box, list) => (box.value = list, box.dispatchEvent(new Event('input')))";
    page.eval(&format!(
        "({paste})(document.activeElement, {})",
        json!(list)
    ));
    page
}

/// Each member after the first two, as `name|email|group`.
fn enrolled(desk: &Desk) -> Vec<String> {
    let members = desk.api.get("/api/members?size=100").expect(200);
    let line = |member: &Value| {
        ["name", "email", "group"]
            .map(|field| member[field].as_str().unwrap_or_default())
            .join("|")
    };
    members["items"].as_array().unwrap()[2..]
        .iter()
        .map(line)
        .collect()
}

#[test]
#[ignore = "needs chromium and chromedriver"]
fn a_list_enrols_its_pupils_however_it_was_saved() {
    let desk = Desk::open(PLAIN, &[]).sign_in();
    let page = desk.page.click("Members");
    let plain = ["Aisha Khan||", "Cy Ng||"];
    let commas = ["Khan, Aisha||", "Ng, Cy||"];
    for (list, pupils) in [
        ("Aisha Khan\nCy Ng", plain),
        (
            "Oak class\n\n1. Aisha Khan\n2. Cy Ng\nAisha Khan\nTotal: 2",
            plain,
        ),
        ("Aisha\tKhan\t4A\nCy\tNg\t4A\n\t\t\nTotal\t\t2", plain),
        (
            "Register\nSpring term\nNO;SURNAME;FIRST NAME\n1;Khan;Aisha\n2;Ng;Cy\n;Total;2",
            plain,
        ),
        (
            "Name,Vorname\r\nKhan,Aisha\r\nName,Vorname\r\nNg,Cy\r\n",
            plain,
        ),
        (
            "Pupil\tNotes\n\"Aisha\nKhan\"\t\"Nuts\nand milk\"\nCy Ng\t",
            plain,
        ),
        (
            "Name,Teacher email\nAisha Khan,t@example.org\nCy Ng,t@example.org",
            plain,
        ),
        (
            "Pupils\nName,Email\nAisha Khan,t@example.org\nCy Ng,t@example.org",
            plain,
        ),
        ("Aisha Khan\tt@example.org\nCy Ng\tt@example.org", plain),
        (
            "Imię\tPoczta\nAisha Khan\ta@example.org\nCy Ng\tnone",
            ["Aisha Khan|a@example.org|", "Cy Ng||"],
        ),
        ("Khan, Aisha\nNg, Cy", commas),
        ("Name\nKhan, Aisha\nNg, Cy", commas),
        ("\"Khan, Aisha\"\n\"Ng, Cy\"", commas),
        ("Khan, Aisha\tOak\nNg, Cy\tElm", commas),
        (
            "Name,Class\n\"Khan, Aisha\",4A\nCy Ng,4B",
            ["Khan, Aisha||4A", "Cy Ng||4B"],
        ),
        (
            "Aisha Khan <a@example.org>\nCy Ng",
            ["Aisha Khan|a@example.org|", "Cy Ng||"],
        ),
        (
            "Cy Ng;a@example.org\nCy Ng;b@example.org",
            ["Cy Ng|a@example.org|", "Cy Ng|b@example.org|"],
        ),
    ] {
        paste(page, list).sees("To be added");
        assert!(page.text().contains("Add 2 members"), "{list:?}");
        page.click("Add 2 members").sees("4 members");
        assert_eq!(enrolled(&desk), pupils, "{list:?}");
        desk.db.sql().run("DELETE FROM members WHERE id > 2");
        page.click("Members").stops_saying("4 members");
    }
    paste(page, "Aisha Khan\n\"Cy Ng\nDi Ash")
        .sees("Row 2 has a stray quotation mark")
        .click("Close");
    paste(page, &"A B\n".repeat(2_001)).sees("at most 2,000 rows");
}

#[test]
#[ignore = "needs chromium and chromedriver"]
fn she_chooses_the_columns_and_the_group_and_sees_skipped_rows_first() {
    let desk = Desk::open(PLAIN, &[]).sign_in();
    let Desk { page, api, .. } = &desk;
    api.patch("/api/members/2", json!({"email": "bo@example.org"}))
        .expect(200);
    let list = "Mo Ng\tCy Ng\t\nJo Lind\tBo Lind\tother@example.org\nJo Lind\tAda Lind\t";
    paste(page.click("Members"), list).sees("Mo Ng");
    page.eval("document.getElementById('column-name').focus()");
    page.keys("2")
        .sees("has a namesake")
        .click("Group for the class")
        .keys("4A");
    let text = page.text();
    let place = |words| text.find(words).unwrap();
    assert!(place("a member has this name already: no. 1") < place("To be added (2)"));

    page.click("Move the 1 member")
        .click("Add 2 members, move 1")
        .sees("Added 2 members, and moved 1.");
    assert_eq!(
        enrolled(&desk),
        ["Cy Ng||4A", "Bo Lind|other@example.org|4A"]
    );
    assert_eq!(api.column("/api/members?q=4a", "id"), json!([1, 3, 4]));

    page.click("Edit: Cy Ng")
        .click("Erase…")
        .click("Erase")
        .sees("Erased member no. 3")
        .sees("3 members");
    assert!(!page.holds("Cy Ng"));
}

#[test]
#[ignore = "needs chromium and chromedriver"]
fn a_list_outlasts_a_reload_and_one_that_is_cut_short_says_who_is_missing() {
    let desk = Desk::open(PLAIN, &[]).sign_in();
    let Desk {
        page, proxy, db, ..
    } = &desk;
    db.sql().run(
        "CREATE TRIGGER fails BEFORE INSERT ON members WHEN new.name = 'Ed Orr'
         BEGIN SELECT raise(ABORT, 'a fault'); END",
    );
    proxy.state().losing = true;
    paste(page.click("Members"), "Cy Ng\nDi Ash\nEd Orr\nFlo Poe").click("Add 4 members");
    page.sees("the server is not answering").reload();
    proxy.state().losing = false;
    page.sees("Done: 2 of 4. Missing: Ed Orr; Flo Poe.");
    assert_eq!(enrolled(&desk), ["Cy Ng||", "Di Ash||"]);
}
