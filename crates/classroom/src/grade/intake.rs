//! Reads all that the instructor gives, so that every mistake of theirs is found before any work starts.

use anyhow::{Context, Result, ensure};
use course::Course;
use submissions::System;
use trace::text::printable;

use super::{
    deadline,
    folder::{self, Remembered},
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
    files: Vec<Remembered>,
    column: Option<String>,
}

impl Intake {
    pub fn read(course: &Course, rubric: &Rubric, options: &Options) -> Result<Self> {
        let out = &options.out;
        let export = Remembered::open(options.gradebook.as_deref(), out, Remembered::EXPORT)?;
        let column = options.column.clone().or_else(|| folder::column_in(out));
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
        let list = Remembered::open(options.roster.as_deref(), out, Remembered::ROSTER)?;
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
        let files = export.into_iter().chain(list).collect();
        Ok(Self { uploads, passed_over, people, seats, gradebook, scale, files, column })
    }

    pub fn remember(&self, out: &std::path::Path) -> Result<()> {
        self.files.iter().try_for_each(|file| file.keep(out))?;
        folder::keep_column(out, self.column.as_deref())
    }

    /// Whether the instructor's own files may speak of `id`.
    pub fn knows(&self, id: &str) -> bool {
        self.seats.iter().flat_map(Seat::keys).any(|key| key == id)
            || self.people.iter().any(|it| it.id == id)
    }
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
