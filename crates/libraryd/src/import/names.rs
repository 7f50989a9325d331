//! The names that columns go by.

use std::collections::HashMap;
use std::sync::LazyLock;

use crate::domain::fold;

/// What a column holds.
#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub(super) enum Field {
    Title,
    Subtitle,
    Volume,
    Author,
    #[value(name = "author-first-name")]
    GivenName,
    #[value(name = "author-last-name")]
    FamilyName,
    /// ISBNs among which a short number is not one that has lost its zeros.
    #[value(skip)]
    WholeIsbn,
    Isbn,
    /// Calibre's list of `scheme:value` pairs.
    #[value(skip)]
    Identifiers,
    Year,
    Copies,
    /// `yes` in each row of `libraryd export`, whose text is taken exactly as it stands.
    #[value(skip)]
    Verbatim,
}

/// Column names as [`key`] spells them. Of two columns for one field, the one named first is
/// preferred, and the other fills its gaps. A name with a `?` may also mean something else.
const NAMES: [(Field, &str); 12] = [
    (
        Field::Title,
        "title booktitle bookname titleofbook titel buchtitel titre titulo titolo tytul название \
         书名 書名 题名 題名 正题名 图书名称 书籍名称 标题 標題 タイトル 제목 도서명 \
         originaltitle 原作名 ?book ?name ?名称",
    ),
    (
        Field::Subtitle,
        "subtitle untertitel soustitre subtitulo sottotitolo ondertitel podtytul подзаголовок \
         副标题 副標題 副题名 副書名 副书名 副題 サブタイトル 부제",
    ),
    (
        Field::Volume,
        "volume vol volumeno volno volumenumber enumchron bandnr bandnummer bd tome tomo том \
         卷 卷次 卷号 卷册 分册 册次 巻 巻次 권차 ?band ?part ?teil",
    ),
    (
        Field::Author,
        "author authors authorname authornames bookauthor primaryauthor authorfirstlast \
         writer writers creator creators autor autoren autorin verfasser verfasserin autores autore \
         auteur auteurs автор 作者 著者 著者名 责任者 저자 authorlf authorlastfirst authorsort",
    ),
    (Field::GivenName, "authorfirstname authorfirst"),
    (Field::FamilyName, "authorlastname authorlast authorsurname"),
    // With two zeros before it, every ISSN passes for an ISBN.
    (
        Field::WholeIsbn,
        "isbn13 eanisbn13 ean ean13 isbnissn issnisbn isbnorissn",
    ),
    (
        Field::Isbn,
        "isbn isbn10 isbns isbnuid upcisbn10 isbnnumber isbnno isbnnr isbncode isbn号 书号 書號 标准书号",
    ),
    (Field::Identifiers, "identifiers"),
    (
        Field::Year,
        "originalpublicationyear originalpublicationdate originalyear firstpublished \
         firstpublishyear firstpublishdate year yearpublished publicationyear yearofpublication \
         publishedyear publishyear pubyear published publicationdate dateofpublication \
         datepublished publisheddate publishdate pubdate releaseyear releasedate copyrightdate copyrightyear \
         jahr erscheinungsjahr annee ano anno jaar rok год \
         出版年 出版年份 出版年月 出版日期 出版时间 出版時間 出版日 年份 発行年 출판년도 발행년도 ?date",
    ),
    (
        Field::Copies,
        "copies numberofcopies noofcopies nocopies copiesno numcopies totalcopies copycount quantity \
         qty stock instock copiesheld copiesinstock numberofbooks noofbooks exemplare anzahl bestand menge \
         stuckzahl exemplaires nombredexemplaires quantite ejemplares cantidad copias exemplares \
         quantidade copie quantita esemplari aantal exemplaren antal ilosc количество экземпляров \
         册数 冊数 冊數 数量 數量 复本数 副本数 馆藏数量 库存 수량 권수 ?stockno",
    ),
    (Field::Verbatim, "verbatim"),
];

/// A file with one of these words in its header may be a list of people.
const ABOUT_PEOPLE: &str = "class form grade pupil student borrower member reader teacher email \
    phone birth birthday dob due borrowed klasse classe 班级 学号";

/// Beside other sheets, one with such a word in its name may list books that are not held.
const NOT_HELD: &str = "withdrawn withdrawals discarded discards disposed weeded lost missing wish \
    wishlist wanted buy order ordered orders ausgesondert";

static KNOWN: LazyLock<HashMap<&str, Known>> = LazyLock::new(|| {
    let all = NAMES
        .iter()
        .flat_map(|(field, names)| names.split(' ').map(|name| (*field, name)));
    let mut known = HashMap::new();
    for (rank, (field, name)) in all.enumerate() {
        let key = name.trim_start_matches('?');
        let vague = key != name;
        known.entry(key).or_insert(Known {
            field,
            rank,
            vague,
            key,
        });
    }
    known
});

/// A name that is in [`NAMES`].
#[derive(Clone, Copy)]
pub(super) struct Known {
    pub(super) field: Field,
    /// Lower is better.
    pub(super) rank: usize,
    pub(super) vague: bool,
    key: &'static str,
}

impl Field {
    /// Fields of one kind stand in for each other.
    pub(super) fn kind(self) -> Self {
        match self {
            Self::GivenName | Self::FamilyName => Self::Author,
            Self::WholeIsbn | Self::Identifiers => Self::Isbn,
            other => other,
        }
    }
}

impl Known {
    /// Looks for the whole name, and then for the name without a remark in brackets.
    pub(super) fn look_up(name: &str) -> Option<Self> {
        let name = fold(name);
        let find = |name| KNOWN.get(&*key(name)).copied();
        find(&name).or_else(|| find(name.split_once(['(', '['])?.0))
    }

    /// Whether the rest of the header shows that a vague name means its field.
    pub(super) fn is_settled_by(&self, header: &[String], has_author: bool) -> bool {
        let has = |wanted: &str| header.iter().any(|name| key(&fold(name)) == wanted);
        match self.key {
            "book" => has_author,
            "name" | "名称" => {
                has_author && !has("book") && !header.iter().any(|name| is_about_people(name))
            }
            // As LibraryThing calls them.
            "date" => has("primaryauthor") || has("authorlastfirst") && has("entrydate"),
            // In an English school, a book's band is its reading level.
            "band" | "teil" => has("titel"),
            _ => false,
        }
    }
}

/// Whether these cells are the header of a list of people.
pub(super) fn heads_people(header: &[String]) -> bool {
    header.iter().any(|name| match &*key(&fold(name)) {
        "firstname" | "lastname" | "surname" | "pupilname" | "studentname" => true,
        "name" | "fullname" => header.iter().any(|name| is_about_people(name)),
        _ => false,
    })
}

pub(super) fn is_about_people(name: &str) -> bool {
    has_word_of(ABOUT_PEOPLE, name)
}

pub(super) fn is_about_books_not_held(name: &str) -> bool {
    has_word_of(NOT_HELD, name)
}

fn has_word_of(signs: &str, name: &str) -> bool {
    let name = fold(name).replace("e-mail", "email");
    let mut words = name.split(|c: char| !c.is_alphanumeric());
    words.any(|word| signs.split(' ').any(|sign| sign == word))
}

/// Makes `Book Title`, `book_title` and `bookTitle` one name, and `Stock #` the same as `Stock No.`
/// NULs stay, so that UTF-16 without a byte-order mark does not pass for a header.
fn key(folded: &str) -> String {
    let kept = |&c: &char| c.is_alphanumeric() || c == '\0';
    folded.replace('#', "no").chars().filter(kept).collect()
}
