//! Reads the class roster, a CSV file with each student's id in the grade book, their group, and
//! the name of their upload.

use anyhow::{Context, Result, ensure};

use crate::sheet::{Sheet, id_in};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Person {
    pub id: String,
    pub name: String,
    /// Empty if the student has no group, or it is not known.
    pub group: String,
    /// The name of the student's folder or archive among the submissions, if the roster gives it.
    pub upload: String,
    pub timing: Timing,
    /// The time of the submission that `timing` describes.
    pub submitted: String,
}

/// Whether a submission was on time, according to the grading worksheet, a CSV export from the
/// learning management system Moodle.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Timing {
    #[default]
    NotStated,
    OnTime,
    Late,
    NoSubmission,
    Unclear,
}

/// Parses a roster. It also accepts Canvas's export of groups, and a grade book from Canvas or
/// Moodle.
pub fn read(bytes: &[u8]) -> Result<Vec<Person>> {
    let sheet = Sheet::read(bytes)?;
    let ids = sheet.column(&["canvas_user_id", "id", "identifier", "student id"]);
    let ids = ids
        .with_context(|| format!("it needs a column `id`, and has {}", sheet.rows[0].join(", ")))?;
    let columns = [
        &["name", "full name", "student"][..],
        &["group", "group_name", "team"],
        &["upload", "folder", "repository", "repo"],
    ];
    let columns = columns.map(|titles| sheet.column(titles));
    let mut people: Vec<Person> = Vec::new();
    for row in &sheet.rows[1..] {
        let [name, group, upload] =
            columns.map(|column| column.map_or("", |column| row[column].trim()));
        let id = row[ids].trim();
        let is_a_number = id.starts_with(|it: char| it.is_ascii_digit())
            && id.replace(',', ".").parse::<f64>().is_ok();
        let id = Some(id_in(id))
            .filter(|it| !it.is_empty() && (is_a_number || id.contains(' ')))
            .unwrap_or(id);
        // Reduce a repository's URL or an archive's name to the name of the folder that it
        // produces.
        let upload = upload.trim_end_matches('/').rsplit('/').next().unwrap_or_default();
        let upload = [".git", ".zip", ".tar.gz"]
            .iter()
            .find_map(|it| upload.strip_suffix(it))
            .unwrap_or(upload);
        let [id, name, group, upload] = [id, name, group, upload].map(str::to_owned);
        let person = Person { id, name, group, upload, ..Person::default() };
        ensure!(
            !person.id.is_empty() || person.upload.is_empty(),
            "the row of {:?} has no id",
            person.upload
        );
        match people.iter().find(|other| other.id == person.id) {
            Some(other) => {
                ensure!(*other == person, "it has two different rows for the id {}", person.id)
            }
            None => people.extend((!person.id.is_empty()).then_some(person)),
        }
    }
    Ok(people)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_roster_is_the_same_however_it_was_typed() {
        let clean = read(b"id,name,upload,group\n1001,One,lab-one,Red\ns2,Two,,\n").unwrap();
        assert_eq!(
            [&clean[0].id, &clean[0].upload, &clean[0].group, &clean[1].id],
            ["1001", "lab-one", "Red", "s2"]
        );
        for text in [
            "Autumn term;;;\r\n\r\nRepository;Group;Name;ID\r\nhttps://example.com/c/lab-one.git; Red ;One;1001,0\r\n;;Two;s2\r\n",
            "Identifier\tFull name\tFolder\tTeam\nParticipant 1001\tOne\tlab-one.zip\tRed\ns2\tTwo\n",
        ] {
            assert_eq!(read(text.as_bytes()).unwrap(), clean);
        }
    }

    #[test]
    fn a_roster_that_leaves_a_doubt_is_refused() {
        for (text, words) in [
            ("name,upload\nOne,a", "needs a column `id`"),
            ("id,upload\n1,a\n1,b", "two different rows"),
            ("id,upload\n,a\n1,b", "\"a\" has no id"),
        ] {
            assert!(read(text.as_bytes()).unwrap_err().to_string().contains(words), "{text}");
        }
    }
}
