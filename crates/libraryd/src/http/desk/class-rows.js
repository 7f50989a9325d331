// Reading a pasted class list: its cells, a first guess at its columns, and the person in each row.

/**
 * Which column holds what. -1 is none.
 * @typedef {{name: number, surname: number, email: number, group: number}} Columns
 * @typedef {{rows: string[][], header: number, separator: string}} Table
 * @typedef {{name: string, email: string | null, group: string | null, text: string,
 *   doubt: string | null}} Pupil
 */

/** Papa Parse, which index.html loads. */
const { Papa } = /** @type {{Papa: typeof import("papaparse")}} */ (/** @type {any} */ (window));

/** The longest name and group that the server takes, and the longest address. */
const [MAX_NAME, MAX_EMAIL] = [200, 254];
const EMAIL = /^[^\s@<>(),;"]+@[^\s@<>(),;"]+$/;
/** A header is looked for among so many rows. */
const HEADER_ROWS = 10;
/** In fewer rows than this, a repeated value says nothing about its column. */
const FEW_ROWS = 4;

const OWNER = "(pupil|student|child|member|learner|legal|preferred)?s?";
/** Column names, in lower case and without their spaces and punctuation. */
const HEADINGS = {
  first: new RegExp(
    `^${OWNER}(firstname|givenname|forename|first|vorname|prénom|nombre|voornaam)s?$`,
  ),
  whole: new RegExp(
    `^(${OWNER}(full)?names?|(pupil|student|child|member|learner)s?|nom|naam|nome|élève|姓名)$`,
  ),
  last: new RegExp(
    `^${OWNER}(lastname|familyname|surname|last|nachname|apellido|achternaam|cognome)s?$`,
  ),
  email: new RegExp(`^${OWNER}(school)?(e?mail|courriel|correo)(address|adresse)?$`),
  group: /^(class|form|group|reg|reggroup|tutorgroup|homeroom|klasse|classe|clase|班级)$/,
};
/** Words of a title or a total, which no pupil is called. */
const NOT_A_NAME =
  /(^|\P{L})((sub)?total|sum|count|class|list|pupils|students|teacher|tutor|boys|girls|gesamt|summe|klasse|classe)(\P{L}|$)/iu;

/**
 * @param {string} text
 * @returns {Table}
 * @throws {SyntaxError} if a quote is not closed, since that would swallow the rows after it
 */
export function readTable(text) {
  const parse = (/** @type {string} */ delimiter) => {
    /** @type {import("papaparse").ParseResult<string[]>} */
    const { data, errors } = Papa.parse(text, { delimiter, skipEmptyLines: "greedy" });
    return { separator: delimiter, data, errors };
  };
  const splits = (/** @type {{data: string[][]}} */ { data }) =>
    2 * data.filter((row) => row.length > 1).length >= data.length &&
    data[headerOf(data)]?.length !== 1;
  // Tabs come first, since cells from a spreadsheet may hold commas.
  const { separator, data, errors } = ["\t", ";", ","].map(parse).find(splits) ?? parse("\t");
  if (errors[0])
    throw new SyntaxError(`Row ${(errors[0].row ?? 0) + 1} has a stray quotation mark (").`);
  const rows = data.map((row) => row.map((cell) => cell.replace(/\s+/g, " ").trim()));
  return { rows, header: headerOf(rows), separator };
}

/**
 * The widest row that names a column, since a title such as "Pupils" may stand above it, or -1.
 * @param {string[][]} rows
 */
function headerOf(rows) {
  const filled = rows
    .slice(0, HEADER_ROWS)
    .map((row) => (isHeader(row) ? row.filter(Boolean).length : 0));
  return filled.some(Boolean) ? filled.indexOf(Math.max(...filled)) : -1;
}

/**
 * @param {string[]} row
 * @param {RegExp} heading
 */
function columnOf(row, heading) {
  return row.findIndex((cell) => heading.test(cell.toLowerCase().replace(/\P{L}/gu, "")));
}

/** @param {string[]} row */
function isHeader(row) {
  return [HEADINGS.first, HEADINGS.whole, HEADINGS.last].some((name) => columnOf(row, name) !== -1);
}

/**
 * @param {Table} table
 * @returns {Columns}
 */
export function guessColumns({ rows, header }) {
  const body = rows.slice(header + 1);
  const columns = Array.from({ length: widthOf(rows) }, (_, at) =>
    body.map((row) => row[at] ?? ""),
  );
  const headings = rows[header];
  if (!headings) {
    const name = Math.max(columns.findIndex(holdsNames), 0);
    const isHalf = mostly(columns[name] ?? [], (cell) => !/[ ,]/.test(splitName(cell).name));
    const surname = isHalf && holdsNames(columns[name + 1] ?? []) ? name + 1 : -1;
    return { name, surname, email: columns.findIndex(holdsOwnAddresses), group: -1 };
  }
  const find = (/** @type {RegExp} */ heading) => columnOf(headings, heading);
  const [first, whole, last] = [find(HEADINGS.first), find(HEADINGS.whole), find(HEADINGS.last)];
  // Beside a first name, "Name" is the surname.
  const parts = first !== -1 ? [first, last !== -1 ? last : whole] : [whole, last];
  const [name = -1, surname = -1] = parts.filter((column) => column !== -1);
  const email = find(HEADINGS.email);
  return {
    name,
    surname,
    email: holdsOwnAddresses(columns[email] ?? []) ? email : -1,
    group: find(HEADINGS.group),
  };
}

/**
 * @param {string[]} cells
 * @param {(cell: string) => boolean} test
 */
function mostly(cells, test) {
  return 2 * cells.filter(test).length > cells.length;
}

/**
 * A class, a house or the teacher's address is the same in many rows.
 * @param {string[]} cells
 */
function varies(cells) {
  return 2 * new Set(cells).size > cells.length;
}

/** @param {string[]} cells */
function holdsNames(cells) {
  const isName = (/** @type {string} */ cell) => /^\p{L}[^\d@]+$/u.test(splitName(cell).name);
  return (cells.length < FEW_ROWS || varies(cells)) && mostly(cells, isName);
}

/** @param {string[]} cells */
function holdsOwnAddresses(cells) {
  return varies(cells.filter((cell) => EMAIL.test(cell)));
}

/** @param {string[][]} rows */
export function widthOf(rows) {
  return Math.max(0, ...rows.map((row) => row.length));
}

/**
 * Takes a list's numbering and an address out of a cell such as `2. Ed Orr <ed@example.org>`.
 * @param {string} cell
 */
function splitName(cell) {
  const words = cell.replace(/^(\d+[.)]|[-•*])\s/, "").split(" ");
  const bare = (/** @type {string} */ word) => word.replace(/^[<(]|[>),;]$/g, "");
  const address = words.find((word) => EMAIL.test(bare(word)));
  const name = words.filter((word) => word !== address).join(" ");
  return { name: name.replace(/[,;]$/, ""), email: address && bare(address) };
}

/**
 * One for every row, so that none is dropped unseen. `doubt` says why it may be no pupil.
 * @param {Table} table
 * @param {Columns} columns
 * @returns {Pupil[]}
 */
export function readPupils({ rows, header, separator }, columns) {
  // Without a header, `Khan, Aisha` is one name that its comma has split.
  const between = header === -1 && separator === "," ? ", " : " ";
  return rows.map((row, at) => {
    const parts = [row[columns.name], row[columns.surname]].map((cell) => splitName(cell ?? ""));
    const name = parts.flatMap((part) => part.name || []).join(between);
    const address = row[columns.email] || parts.find((part) => part.email)?.email;
    const email = address && EMAIL.test(address) && address.length <= MAX_EMAIL ? address : null;
    const group = row[columns.group] || null;
    const isUsable = /\p{L}/u.test(name) && Math.max(name.length, group?.length ?? 0) <= MAX_NAME;
    const lacksHalf = columns.surname !== -1 && parts.some((part) => !part.name);
    /** @type {[boolean, string][]} */
    const doubts = [
      [at < header, "above the header"],
      [isHeader(row), "a header"],
      [!isUsable, /\p{L}/u.test(name) ? "too long" : "has no name"],
      [/[\d:]/.test(name) || NOT_A_NAME.test(name), "may not be a name"],
      [lacksHalf && !name.includes(" "), "has only a part of a name"],
      [at === 0 && Boolean(address) && !address?.includes("@"), "may be a header"],
      [
        Boolean(address?.includes("@")) && !email,
        "its address is not valid, and would be left out",
      ],
    ];
    const doubt = doubts.find(([holds]) => holds)?.[1] ?? null;
    return {
      name: isUsable ? name : "",
      email,
      group,
      text: row.filter(Boolean).join(" · "),
      doubt,
    };
  });
}
