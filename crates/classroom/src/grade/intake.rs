//! Reads all that the instructor gives, so that every mistake of theirs is found before any work starts.

use anyhow::{Context, Result, ensure};
use course::Course;
use submissions::System;
use trace::text::printable;

use super::{
    deadline,
    folder::Remembered,
    gradebook::{Gradebook, name_in},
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
    /// The results folder's own copy of the export, from the grading before this one.
    pub earlier_export: Option<Gradebook>,
    files: Vec<Remembered>,
}

impl Intake {
    pub fn read(course: &Course, rubric: &Rubric, options: &Options) -> Result<Self> {
        let export = Remembered::open(options.gradebook.as_deref(), options, Remembered::EXPORT)?;
        let earlier_title = title_in(Remembered::kept_in(&options.out, Remembered::COLUMN)?);
        let earlier = Remembered::kept_in(&options.out, Remembered::EXPORT)?
            .and_then(|file| Gradebook::read(&file.bytes, earlier_title.as_deref()).ok());
        let remembered = match options.column {
            Some(_) => earlier_title,
            None => title_in(Remembered::open(None, options, Remembered::COLUMN)?),
        };
        let column = column(
            options.column.as_deref(),
            remembered.as_deref(),
            earlier.as_ref(),
            export.as_ref(),
        );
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
        let names = moodle_names(&uploads);
        let people =
            seats::people(listed, gradebook.iter().flat_map(|it| it.people(&names)).collect());
        let seats = seats::seats(&uploads, &people, list.is_some());
        let column = column.map(|title| Remembered::new(title, Remembered::COLUMN));
        let files = export.into_iter().chain(list).chain(column).collect();
        Ok(Self {
            uploads,
            passed_over,
            people,
            seats,
            gradebook,
            scale,
            earlier_export: earlier,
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

pub fn moodle_names(uploads: &[HandIn]) -> Vec<&str> {
    uploads.iter().filter(|it| it.system == System::Moodle).map(|it| it.name.as_str()).collect()
}

fn title_in(kept: Option<Remembered>) -> Option<String> {
    kept.map(|it| host::files::decode(&it.bytes)).filter(|title| !title.is_empty())
}

/// The title to look for in `export`. Unless another is `given`, that is the Canvas column that was
/// filled in `earlier`. It is found by its id, since the assignment may have been renamed.
fn column(
    given: Option<&str>,
    remembered: Option<&str>,
    earlier: Option<&Gradebook>,
    export: Option<&Remembered>,
) -> Option<String> {
    let find = |title: &str| {
        let book = Gradebook::read(&export?.bytes, Some(title)).ok()?;
        (!book.is_moodles && !book.is_new_column).then_some(book.grade_column)
    };
    let filled = earlier.map(Gradebook::title).filter(|it| find(it).is_some());
    let is_former_name = |title: &str| {
        find(title).is_none() && remembered.into_iter().chain(filled).any(|it| name_in(it) == title)
    };
    let title = match (given, filled) {
        (Some(given), _) if !is_former_name(given) => Some(given),
        (_, Some(filled)) => remembered.filter(|it| find(it) == find(filled)).or(Some(filled)),
        (_, None) => given.or(remembered),
    };
    title.map(str::to_owned)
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
