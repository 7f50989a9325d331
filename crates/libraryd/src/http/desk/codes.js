// What a barcode scanner types.

/** An ISBN-13, and the add-on for the price that some scanners send after it. */
export const SCANNED_ISBN = /(97[89]\d{10})(\d{2}|\d{5})?$/;

/**
 * The ISBN that a text spells, as it is scanned or printed.
 * @param {string} text
 */
export function isbnIn(text) {
  const bare = text.replace(/[\s\p{Pd}\p{Cf}]/gu, "");
  const scanned = SCANNED_ISBN.exec(bare);
  return scanned?.index === 0 ? scanned[1] : /^\d{9}[\dx]$/i.exec(bare)?.[0];
}

/**
 * The id on a book's label, such as `#123`.
 * @param {string} text
 */
export function idIn(text) {
  return /^#\d+$/.test(text) ? Number(text.slice(1)) : undefined;
}

/**
 * Whether a text is a barcode of any kind, or a misread one, and not a name or a title.
 * @param {string} text
 */
export function isCode(text) {
  return isbnIn(text) !== undefined || /^(#\d+|\d{6,})$/.test(text);
}
