//! Lists a folder or an archive, with archives inside it as if they were folders, and reads the
//! few files that matter. No size that an archive declares is trusted, except to refuse it early.

use std::{
    cell::Cell,
    fs::{self, File},
    io::{self, BufReader, Cursor, Read, Seek},
    path::Path,
};

use anyhow::{Context, Result, anyhow, bail, ensure};
use unicode_normalization::UnicodeNormalization;

use crate::paths::{
    DEEPEST_PATH, Kind, archive, inner_path, is_litter, is_the_courses, may_be_work, place,
};

const MEGABYTE: u64 = 1 << 20;
const LARGEST_SOURCE: u64 = MEGABYTE;
/// Of an archive that lies inside another, which has to be held in memory.
const LARGEST_ARCHIVE: u64 = 1024 * MEGABYTE;
/// A download from Canvas, a student's zip in it, and two more.
const DEEPEST_ARCHIVE: usize = 4;
const LARGEST_HEADER: u64 = 64 << 10;

/// What may still be spent on one upload, with the archives inside it.
#[derive(Clone, Copy)]
struct Budget {
    entries: u64,
    unpacked: u64,
    kept: u64,
    checksummed: u64,
}

const AN_UPLOAD: Budget = Budget {
    entries: 100_000,
    unpacked: 4096 * MEGABYTE,
    kept: 16 * MEGABYTE,
    checksummed: 64 * MEGABYTE,
};
/// For what a class's folder or download holds outside any upload.
const A_CLASS: Budget = Budget {
    entries: 2_000_000,
    unpacked: 1 << 40,
    kept: 1024 * MEGABYTE,
    checksummed: 1024 * MEGABYTE,
};

pub struct Item {
    pub path: Vec<String>,
    pub content: Content,
}

pub enum Content {
    Text(String),
    /// A file that is not needed, or an empty folder. It has the checksum of its first megabyte, or 0
    /// if that was not read.
    Other(u32),
    /// It is never followed.
    Link,
    /// The rest of a sentence that begins with the path.
    Refused(String),
}

struct Walk<'a> {
    exercises: &'a [&'a str],
    items: Vec<Item>,
    budget: Budget,
    /// How many archives are open. A class's folder counts as one, as its download would.
    depth: usize,
}

pub fn everything(path: &Path, exercises: &[&str]) -> Result<Vec<Item>> {
    let mut walk = Walk { exercises, items: Vec::new(), budget: A_CLASS, depth: 1 };
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let outcome =
        File::open(path).map_err(anyhow::Error::from).and_then(|file| match archive(&name) {
            _ if path.is_dir() => walk.folder(path, &[]),
            Some((_, kind)) => walk.unpack(kind, BufReader::new(file), &[]),
            None => bail!("is not a folder, a zip or a tar.gz"),
        });
    outcome.map_err(|why| anyhow!("cannot read the submissions in {}: {why:#}", path.display()))?;
    Ok(walk.items)
}

fn spend(left: &mut u64, amount: u64, limit: impl Fn() -> String) -> Result<()> {
    *left = left.checked_sub(amount).with_context(limit)?;
    Ok(())
}

impl Walk<'_> {
    fn count_entry(&mut self) -> Result<()> {
        spend(&mut self.budget.entries, 1, || format!("has more than {} files", AN_UPLOAD.entries))
    }

    fn count_unpacked(&mut self, size: u64) -> Result<()> {
        let limit = || format!("unpacks to more than {} MB", AN_UPLOAD.unpacked / MEGABYTE);
        spend(&mut self.budget.unpacked, size, limit)
    }

    fn add(&mut self, path: Vec<String>, content: Result<Content>) {
        let content = content.unwrap_or_else(|why| Content::Refused(format!("{why:#}")));
        self.items.push(Item { path, content });
    }

    /// So that a student whose folder is empty still gets a row.
    fn note_folder(&mut self, path: Vec<String>) {
        self.add([path, vec![String::new()]].concat(), Ok(Content::Other(0)));
    }

    /// Reads one upload, or a part of one. If that is refused, none of it is kept.
    fn guarded(
        &mut self,
        path: Vec<String>,
        read: impl FnOnce(&mut Self, &[String]) -> Result<()>,
    ) {
        let (before, class) = (self.items.len(), self.budget);
        let is_upload = self.depth == 1;
        self.budget = if is_upload { AN_UPLOAD } else { class };
        self.depth += 1;
        let outcome = read(self, &path);
        self.depth -= 1;
        self.budget = if is_upload { class } else { self.budget };
        match outcome {
            Ok(()) if self.items.len() > before => {}
            Ok(()) => self.note_folder(path),
            Err(why) => {
                self.items.truncate(before);
                self.add(path, Err(why));
            }
        }
    }

    /// Follows no link, but for those at the top, which the instructor made.
    fn folder(&mut self, folder: &Path, at: &[String]) -> Result<()> {
        ensure!(at.len() <= DEEPEST_PATH, "is more than {DEEPEST_PATH} folders deep");
        let mut entries = fs::read_dir(folder)?.collect::<Result<Vec<_>, _>>()?;
        entries.sort_by_key(fs::DirEntry::file_name);
        for entry in entries {
            let (name, file): (String, _) =
                (entry.file_name().to_string_lossy().nfc().collect(), entry.path());
            if is_litter(&name) {
                continue;
            }
            self.count_entry()?;
            let path = [at, std::slice::from_ref(&name)].concat();
            let about = if at.is_empty() { fs::metadata(&file) } else { entry.metadata() };
            match (about, archive(&name)) {
                (Ok(about), _) if about.is_dir() && at.is_empty() => {
                    // A folder of ours, from grading into the folder of submissions.
                    if !file.join("runs").is_dir() || !file.join("overrides.toml").is_file() {
                        self.student_folder(&file, path);
                    }
                }
                (Ok(about), _) if about.is_dir() => self.folder(&file, &path)?,
                (Ok(about), _) if about.is_symlink() => self.add(path, Ok(Content::Link)),
                (Ok(about), Some((_, kind))) if about.is_file() => self
                    .guarded(path, |walk, path| {
                        walk.unpack(kind, BufReader::new(File::open(&file)?), path)
                    }),
                (Ok(about), None) if about.is_file() => {
                    let content = self.text(&path, || Ok(File::open(&file)?));
                    self.add(path, content);
                }
                (Ok(_), _) => self.add(path, Ok(Content::Other(0))),
                (Err(error), _) => self.add(path, Err(anyhow!("cannot be read: {error}"))),
            }
        }
        Ok(())
    }

    /// It may also be a folder round the whole class, so it gets a class's budget, and the
    /// archives in it count as uploads.
    fn student_folder(&mut self, folder: &Path, path: Vec<String>) {
        self.guarded(path, |walk, path| {
            (walk.budget, walk.depth) = (A_CLASS, 1);
            let outcome = walk.folder(folder, path);
            walk.depth = 2;
            outcome
        });
    }

    fn unpack(&mut self, kind: Kind, reader: impl Read + Seek, at: &[String]) -> Result<()> {
        ensure!(self.depth <= DEEPEST_ARCHIVE, "lies inside too many other archives");
        match kind {
            Kind::Zip => self.zip(reader, at),
            Kind::Tar => self.tar(reader, at),
            Kind::TarGz => self.tar(flate2::read::MultiGzDecoder::new(reader), at),
            Kind::Unreadable => bail!("is not a zip or a tar.gz"),
        }
    }

    fn zip(&mut self, reader: impl Read + Seek, at: &[String]) -> Result<()> {
        let mut zip = zip::ZipArchive::new(reader).context("is a damaged zip")?;
        for index in 0..zip.len() {
            self.count_entry()?;
            let entry = zip.by_index_raw(index).context("is a damaged zip")?;
            // A Mac writes UTF-8 and does not say so.
            let name = str::from_utf8(entry.name_raw()).unwrap_or(entry.name()).to_owned();
            let (is_link, is_folder, size) =
                (entry.is_symlink(), name.ends_with(['/', '\\']), entry.size());
            drop(entry);
            let Some(inner) = inner_path(&name)? else { continue };
            if is_link {
                self.add([at, &inner].concat(), Ok(Content::Link));
            } else if is_folder {
                self.note_folder([at, &inner].concat());
            } else {
                self.file([at, &inner].concat(), size, || {
                    zip.by_index(index).context("cannot be read")
                });
            }
        }
        Ok(())
    }

    fn tar(&mut self, reader: impl Read, at: &[String]) -> Result<()> {
        let left = Cell::new(LARGEST_HEADER);
        let mut tar = tar::Archive::new(Rationed { reader, left: &left });
        for entry in tar.entries()? {
            let entry = entry.context("is a damaged tar")?;
            self.count_entry()?;
            self.count_unpacked(entry.size())?;
            left.set(entry.size() + LARGEST_HEADER);
            let Some(inner) = inner_path(&String::from_utf8_lossy(&entry.path_bytes()))? else {
                continue;
            };
            let kind = entry.header().entry_type();
            if kind.is_symlink() || kind.is_hard_link() {
                self.add([at, &inner].concat(), Ok(Content::Link));
            } else if kind.is_dir() {
                self.note_folder([at, &inner].concat());
            } else if kind.is_file() {
                self.file([at, &inner].concat(), entry.size(), || Ok(entry));
            }
        }
        Ok(())
    }

    /// One file of an archive.
    fn file<R: Read>(&mut self, path: Vec<String>, size: u64, open: impl FnOnce() -> Result<R>) {
        match path.last().and_then(|name| archive(name)) {
            Some((_, kind)) => self.guarded(path, |walk, path| {
                let too_large = format!("is larger than {} MB", LARGEST_ARCHIVE / MEGABYTE);
                ensure!(size <= LARGEST_ARCHIVE, too_large);
                walk.count_unpacked(size)?;
                let mut bytes = Vec::new();
                open()?.take(size).read_to_end(&mut bytes).context("is damaged")?;
                walk.unpack(kind, Cursor::new(bytes), path)
            }),
            None => {
                let content = self.text(&path, open);
                self.add(path, content);
            }
        }
    }

    fn text<R: Read>(
        &mut self,
        path: &[String],
        open: impl FnOnce() -> Result<R>,
    ) -> Result<Content> {
        match place(path, self.exercises) {
            Some(_) => self.read(open),
            // These may use only the first half of the budget, so that they never cost a student their work.
            None if may_be_work(path) && self.budget.kept > AN_UPLOAD.kept / 2 => {
                Ok(self.read(open).unwrap_or(Content::Other(0)))
            }
            None if is_the_courses(path) => Ok(Content::Other(0)),
            // A damaged file that is not needed must not make the upload unreadable.
            None => Ok(Content::Other(self.checksum(open).unwrap_or(0))),
        }
    }

    fn checksum<R: Read>(&mut self, open: impl FnOnce() -> Result<R>) -> Result<u32> {
        let most = self.budget.checksummed.min(LARGEST_SOURCE);
        let mut reader = flate2::CrcReader::new(open()?.take(most));
        let copied = io::copy(&mut reader, &mut io::sink());
        self.budget.checksummed -= u64::from(reader.crc().amount());
        Ok(copied.map(|_| reader.crc().sum())?)
    }

    fn read<R: Read>(&mut self, open: impl FnOnce() -> Result<R>) -> Result<Content> {
        // Before reading, so that a great many large files cost no more than a few.
        let limit = || format!("takes the sources past {} MB", AN_UPLOAD.kept / MEGABYTE);
        ensure!(self.budget.kept > 0, limit());
        let mut bytes = Vec::new();
        let read = open()?.take(LARGEST_SOURCE + 1).read_to_end(&mut bytes);
        self.budget.kept = self.budget.kept.saturating_sub(bytes.len() as u64);
        ensure!(read.context("is damaged")? as u64 <= LARGEST_SOURCE, "is larger than 1 MB");
        Ok(Content::Text(host::files::decode(&bytes)))
    }
}

/// The tar crate reads a long name or an extended header into memory, however long it says it is.
struct Rationed<'a, R> {
    reader: R,
    left: &'a Cell<u64>,
}

impl<R: Read> Read for Rationed<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.reader.read(buffer)?;
        let left = self.left.get().checked_sub(length as u64);
        self.left.set(left.ok_or_else(|| io::Error::other("a header is too long"))?);
        Ok(length)
    }
}
