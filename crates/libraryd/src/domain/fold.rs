//! The form in which texts are compared.

use unicode_normalization::UnicodeNormalization;

/// Removes the differences that do not make another title or name: case, width, Latin accents and
/// the amount of white space. A search ignores [more](super::Words).
///
/// Hashes of folded text are stored, so a change here needs a migration that folds it again.
///
/// ```
/// use libraryd::domain::fold;
///
/// assert_eq!(fold(" Les  MISÉRABLES "), "les miserables");
/// assert_eq!(fold("１Ｑ８４"), "1q84");
/// assert_ne!(fold("が"), fold("か"));
/// ```
pub fn fold(text: &str) -> String {
    let folded = if text.is_ascii() {
        text.to_ascii_lowercase()
    } else {
        fold_letters(text)
    };
    let mut spaced = String::with_capacity(folded.len());
    for word in folded.split_whitespace() {
        if !spaced.is_empty() {
            spaced.push(' ');
        }
        spaced.push_str(word);
    }
    spaced
}

fn fold_letters(text: &str) -> String {
    let mut after_latin = false;
    text.nfkd()
        // Going through upper case also joins ß with ss, and ς with σ.
        .flat_map(char::to_lowercase)
        .flat_map(char::to_uppercase)
        .flat_map(char::to_lowercase)
        .map(without_stroke)
        .filter(|&c| {
            let accent = matches!(c, '\u{300}'..='\u{36f}');
            if !accent {
                after_latin = matches!(c, 'a'..='z' | '\u{df}'..='\u{2af}');
            }
            !(accent && after_latin)
        })
        .nfc()
        .collect()
}

/// Unicode does not decompose these, but readers take the stroke for an accent.
fn without_stroke(c: char) -> char {
    match c {
        'đ' => 'd',
        'ħ' => 'h',
        'ł' => 'l',
        'ø' => 'o',
        'ŧ' => 't',
        other => other,
    }
}

#[cfg(test)]
mod tests {
    use super::fold;

    #[test]
    fn case_width_and_latin_accents_are_ignored() {
        for (text, folded) in [
            ("Stanisław Lem", "stanislaw lem"),
            ("Jo NESBØ", "jo nesbo"),
            ("Straße STRAẞE", "strasse strasse"),
            ("İstanbul ırmak", "istanbul irmak"),
            ("Truyện Kiều", "truyen kieu"),
            ("e\u{301}te\u{301}", "ete"),
            ("ｶﾞﾝﾀﾞﾑ\u{3000}Ｚ", "ガンダム z"),
            ("ΛΟΓΟΣ λογος", "λογοσ λογοσ"),
        ] {
            assert_eq!(fold(text), folded);
        }
    }

    #[test]
    fn marks_of_other_scripts_stay() {
        for text in ["が", "й", "한글", "हिंदी"] {
            assert_eq!(fold(text), text);
        }
    }
}
