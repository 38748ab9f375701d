//! Reads all that the instructor gives, so that every mistake of theirs is found before any work starts.

use anyhow::{Context, Result, ensure};
use course::{Course, sources::sha256};
use submissions::System;
use trace::text::printable;

use super::{
    deadline,
    folder::Remembered,
    gradebook::Gradebook,
    handed_in::{HandIn, Reader},
    options::Options,
    seats::{self, Seat},
};
use crate::{
    roster::{self, Person},
    rubric::{Rubric, Scale},
};

pub struct Intake {
    pub uploads: Vec<HandIn>,
    pub passed_over: Vec<String>,
    pub people: Vec<Person>,
    pub seats: Vec<Seat>,
    pub gradebook: Option<Gradebook>,
    pub scale: Option<f64>,
    /// Empty if there is no grade book.
    pub export_digest: String,
    /// The key of the column that the results folder's own copy of the export was filled in at.
    pub earlier_column: Option<String>,
    files: Vec<Remembered>,
}

impl Intake {
    pub fn read(course: &Course, rubric: &Rubric, options: &Options) -> Result<Self> {
        let export = Remembered::open(options.gradebook.as_deref(), options, Remembered::EXPORT)?;
        let earlier_title = title_in(Remembered::kept_in(&options.out, Remembered::COLUMN)?);
        let earlier = Remembered::kept_in(&options.out, Remembered::EXPORT)?
            .and_then(|file| Gradebook::read(&file.bytes, earlier_title.as_deref()).ok());
        let column = match &options.column {
            Some(given) => Some(given.clone()),
            None => title_in(Remembered::open(None, options, Remembered::COLUMN)?)
                .or_else(|| same_column(earlier.as_ref()?, export.as_ref()?)),
        };
        let read = |file: &Remembered| {
            Gradebook::read(&file.bytes, column.as_deref())
                .with_context(|| format!("cannot use the grade book {}", file.name))
        };
        let gradebook = export.as_ref().map(read).transpose()?;
        let scale = match rubric.scale {
            Scale::ToTheColumn => Some(gradebook.as_ref().and_then(Gradebook::maximum).context(
                "the rubric says to scale to the grade book's points, and no grade book gives them. Give one with the assignment's column, or write such as scale = 20.",
            )?),
            scale => scale.points(),
        };
        let list = Remembered::open(options.roster.as_deref(), options, Remembered::ROSTER)?;
        let read = |file: &Remembered| {
            roster::read(&file.bytes)
                .with_context(|| format!("cannot use the roster {}", file.name))
        };
        let listed = list.as_ref().map(read).transpose()?.unwrap_or_default();

        let (uploads, passed_over) = uploads(course, rubric, options)?;
        let of_moodle = uploads.iter().filter(|it| it.system == System::Moodle);
        let names: Vec<&str> = of_moodle.map(|it| it.name.as_str()).collect();
        let people =
            seats::people(listed, gradebook.iter().flat_map(|it| it.people(&names)).collect());
        let seats = seats::seats(&uploads, &people, list.is_some());
        let export_digest = export.as_ref().map(|it| sha256(&it.bytes)).unwrap_or_default();
        let earlier_column = earlier.map(|it| it.column_key());
        let column = column.map(|title| Remembered::new(title, Remembered::COLUMN));
        let files = export.into_iter().chain(list).chain(column).collect();
        Ok(Self {
            uploads,
            passed_over,
            people,
            seats,
            gradebook,
            scale,
            export_digest,
            earlier_column,
            files,
        })
    }

    pub fn remember(&self, out: &std::path::Path) -> Result<()> {
        self.files.iter().try_for_each(|file| file.keep(out))
    }

    /// Whether the instructor's own files may speak of `id`.
    pub fn knows(&self, id: &str) -> bool {
        self.seats.iter().flat_map(Seat::keys).any(|key| key == id)
            || self.people.iter().any(|it| it.id == id)
    }
}

fn title_in(kept: Option<Remembered>) -> Option<String> {
    kept.map(|it| host::files::decode(&it.bytes)).filter(|title| !title.is_empty())
}

/// The title of the Canvas column that was filled in `earlier`, if `export` has it. After an import
/// it holds our grades, so it would not be chosen again for being empty.
fn same_column(earlier: &Gradebook, export: &Remembered) -> Option<String> {
    let book = Gradebook::read(&export.bytes, Some(earlier.title())).ok()?;
    (!book.is_moodles && !book.is_new_column).then(|| book.title().to_owned())
}

fn uploads(
    course: &Course,
    rubric: &Rubric,
    options: &Options,
) -> Result<(Vec<HandIn>, Vec<String>)> {
    let names: Vec<&str> = course.exercises.iter().map(|it| it.name.as_str()).collect();
    let (path, reader) = (&options.submissions, Reader::new(course, rubric)?);
    let [inside, around] =
        [&options.out, path].map(|it| std::path::absolute(it).unwrap_or_default());
    ensure!(
        inside != around,
        "the results cannot go into the folder of submissions. Choose another --out."
    );
    if options.gradescope.is_some() {
        let upload = reader.read(submissions::read_one(path, &names)?);
        return Ok((vec![HandIn { late: deadline::is_late(path)?, ..upload }], Vec::new()));
    }
    let class = submissions::read(path, &names)?;
    if !class.passed_over.is_empty() {
        let files = printable(&class.passed_over.join(", "));
        anstream::eprintln!("Passed over, as neither a folder nor a zip or tar.gz: {files}");
    }
    Ok((class.students.into_iter().map(|it| reader.read(it)).collect(), class.passed_over))
}
