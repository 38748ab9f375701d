//! Reads and writes CSV files, such as a class roster or a grade book. Reading accepts whatever a
//! spreadsheet or a learning management system may have saved: any encoding, a comma, semicolon or
//! tab as the delimiter, blank rows, and title lines above the header.

use anyhow::{Result, ensure};

/// The header is looked for in this many lines.
const HEADER_SEARCH_LINES: usize = 10;

#[derive(Clone)]
pub struct Sheet {
    /// The first row is the header. Every row has as many cells as the header.
    pub rows: Vec<Vec<String>>,
    /// A byte order mark, or Excel's line that names the delimiter.
    preamble: String,
    pub delimiter: u8,
    has_crlf: bool,
}

/// `text` in lower case with only its letters and digits, for comparing titles and names.
pub fn normalise(text: &str) -> String {
    text.to_lowercase().chars().filter(|it| it.is_alphanumeric()).collect()
}

impl Sheet {
    pub fn read(bytes: &[u8]) -> Result<Self> {
        ensure!(!bytes.starts_with(b"PK\x03\x04"), "it is a spreadsheet. Export it as CSV");
        let text = host::files::decode(bytes);
        let mut preamble =
            if bytes.starts_with("\u{feff}".as_bytes()) { "\u{feff}" } else { "" }.to_owned();
        let mut text = text.trim_start_matches(['\n', ' ']);
        if let Some((line, rest)) =
            text.split_once('\n').filter(|(line, _)| line.to_lowercase().starts_with("sep="))
        {
            (preamble, text) = (format!("{preamble}{line}\n"), rest);
        }
        let parse = |delimiter| {
            let mut reader = csv::ReaderBuilder::new();
            reader
                .has_headers(false)
                .flexible(true)
                .delimiter(delimiter)
                .from_reader(text.as_bytes())
                .into_records()
        };
        let cells = |delimiter: &u8| {
            parse(*delimiter).take(HEADER_SEARCH_LINES).flatten().map(|row| row.len()).max()
        };
        let delimiter = [b',', b';', b'\t']
            .into_iter()
            .max_by_key(|it| (cells(it), *it != b'\t'))
            .unwrap_or(b',');
        let rows = parse(delimiter).map(|row| Ok(row?.iter().map(str::to_owned).collect()));
        let mut rows: Vec<Vec<String>> = rows.collect::<Result<_>>()?;

        let filled = |row: &Vec<String>| row.iter().filter(|cell| !cell.trim().is_empty()).count();
        rows.retain(|row| filled(row) > 0);
        // Skip title lines, which have at most half as many filled cells as the fullest row.
        let fullest = rows.iter().take(HEADER_SEARCH_LINES).map(filled).max().unwrap_or(0);
        let titles = rows.iter().take_while(|row| filled(row) * 2 <= fullest).count();
        rows.drain(..titles);
        ensure!(rows.len() > 1, "it has no students");
        let width = rows[0].len();
        for row in &mut rows {
            let is_shifted = row.iter().skip(width).any(|cell| !cell.trim().is_empty());
            ensure!(
                !is_shifted,
                "the row of {:?} has more cells than the first, which should be the header",
                row[0]
            );
            row.resize(width, String::new());
        }
        Ok(Self {
            rows,
            preamble,
            delimiter,
            has_crlf: bytes.windows(2).any(|pair| pair == b"\r\n"),
        })
    }

    /// The column of the first of `titles` that the header has.
    pub fn column(&self, titles: &[&str]) -> Option<usize> {
        titles.iter().find_map(|title| {
            self.rows[0].iter().position(|cell| normalise(cell) == normalise(title))
        })
    }

    /// The file in its original format, but in UTF-8 and without title lines and blank rows.
    pub fn text(&self) -> Result<String> {
        let mut table = csv::WriterBuilder::new().delimiter(self.delimiter).from_writer(Vec::new());
        self.rows.iter().try_for_each(|row| table.write_record(row))?;
        let text = self.preamble.clone() + &String::from_utf8(table.into_inner()?)?;
        Ok(if self.has_crlf { text.replace('\n', "\r\n") } else { text })
    }
}

/// The id in a cell, without leading zeros: the number in Moodle's `Participant 12`, in any
/// language, or in `12` or `12.0`.
pub fn id_in(cell: &str) -> &str {
    let cell = cell.trim();
    let cell =
        [".0", ",0", ".00", ",00"].iter().find_map(|it| cell.strip_suffix(it)).unwrap_or(cell);
    cell[cell.trim_end_matches(|c: char| c.is_ascii_digit()).len()..].trim_start_matches('0')
}

/// Escapes text for a CSV cell, so that a spreadsheet does not run it as a formula.
pub fn safe_cell(words: &str) -> String {
    let quote = if words.trim_start().starts_with(['=', '+', '-', '@']) { "'" } else { "" };
    format!("{quote}{}", trace::text::printable(words))
}

pub fn csv_of(rows: impl IntoIterator<Item = Vec<String>>) -> Result<String> {
    let mut table = csv::Writer::from_writer(Vec::new());
    rows.into_iter().try_for_each(|row| table.write_record(row))?;
    Ok(String::from_utf8(table.into_inner()?)?)
}

/// A file name for `id` that is valid on any file system, and is unique even where letter case is
/// ignored.
pub fn file_stem(id: &str) -> String {
    let safe_char = |c: char| if c.is_ascii_alphanumeric() { c.to_ascii_lowercase() } else { '-' };
    let stem: String = id.chars().take(60).map(safe_char).collect();
    if stem == id && !id.is_empty() {
        stem
    } else {
        format!("{stem}_{}", &course::sources::sha256(id.as_bytes())[..8])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_two_ids_share_a_file() {
        let stems = ["ab", "Ab", "a/b", "a-b", "../"].map(file_stem);
        assert_eq!(stems.iter().collect::<std::collections::HashSet<_>>().len(), 5);
        assert!(stems[0] == "ab" && !stems.concat().contains(['/', '.']));
    }
}
