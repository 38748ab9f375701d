//! Lists the files in a folder or an archive of students' uploads, and reads the few that are
//! needed for grading. Nested archives are treated as folders.
//!
//! Uploads are untrusted, so the number of files and of bytes is limited. The size that an archive
//! declares for an entry is used only to reject that entry early.

use std::{
    cell::Cell,
    fs::{self, File},
    io::{self, BufReader, Cursor, Read, Seek},
    path::Path,
};

use anyhow::{Context, Result, anyhow, bail, ensure};
use unicode_normalization::UnicodeNormalization;

use crate::paths::{
    ArchiveFormat, MAX_PATH_DEPTH, archive, is_ignored, is_in_course_owned_folder, locate,
    may_be_work, split_entry_name,
};

const MEGABYTE: u64 = 1 << 20;
const MAX_SOURCE_BYTES: u64 = MEGABYTE;
/// The size limit for an archive inside another archive, which has to be held in memory.
const MAX_ARCHIVE_BYTES: u64 = 1024 * MEGABYTE;
/// Enough for the download of a whole class, a student's zip in it, and two more levels.
const MAX_ARCHIVE_DEPTH: usize = 4;
const MAX_TAR_HEADER_BYTES: u64 = 64 << 10;

/// How much more may be read of one upload, including the archives inside it.
#[derive(Clone, Copy)]
struct Budget {
    entries: u64,
    unpacked_bytes: u64,
    text_bytes: u64,
    checksummed_bytes: u64,
}

const UPLOAD_BUDGET: Budget = Budget {
    entries: 100_000,
    unpacked_bytes: 4096 * MEGABYTE,
    text_bytes: 16 * MEGABYTE,
    checksummed_bytes: 64 * MEGABYTE,
};
/// The budget for the files of a class's folder or download that are outside any upload.
const CLASS_BUDGET: Budget = Budget {
    entries: 2_000_000,
    unpacked_bytes: 1 << 40,
    text_bytes: 1024 * MEGABYTE,
    checksummed_bytes: 1024 * MEGABYTE,
};

/// A file that was found, with the parts of its path.
pub struct Item {
    pub path: Vec<String>,
    pub content: Content,
}

pub enum Content {
    Text(String),
    /// A file whose text is not needed, or an empty folder. Holds the checksum of the first
    /// megabyte, or 0 if the file was not read.
    Other(u32),
    /// A symbolic or hard link. It is never followed.
    Link,
    /// A file that cannot be accepted. Holds the reason, as the rest of a sentence that begins with
    /// the path.
    Refused(String),
}

struct Walk<'a> {
    exercises: &'a [&'a str],
    items: Vec<Item>,
    budget: Budget,
    /// How many archives enclose the current file. A class's folder counts as one.
    depth: usize,
}

pub fn list_files(path: &Path, exercises: &[&str]) -> Result<Vec<Item>> {
    let mut walk = Walk { exercises, items: Vec::new(), budget: CLASS_BUDGET, depth: 1 };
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

fn spend(remaining: &mut u64, amount: u64, limit: impl Fn() -> String) -> Result<()> {
    *remaining = remaining.checked_sub(amount).with_context(limit)?;
    Ok(())
}

impl Walk<'_> {
    fn count_entry(&mut self) -> Result<()> {
        spend(&mut self.budget.entries, 1, || {
            format!("has more than {} files", UPLOAD_BUDGET.entries)
        })
    }

    fn count_unpacked(&mut self, size: u64) -> Result<()> {
        let limit =
            || format!("unpacks to more than {} MB", UPLOAD_BUDGET.unpacked_bytes / MEGABYTE);
        spend(&mut self.budget.unpacked_bytes, size, limit)
    }

    fn add(&mut self, path: Vec<String>, content: Result<Content>) {
        let content = content.unwrap_or_else(|why| Content::Refused(format!("{why:#}")));
        self.items.push(Item { path, content });
    }

    /// Records that a folder exists, so that a student whose folder is empty is still listed.
    fn add_folder_marker(&mut self, path: Vec<String>) {
        self.add([path, vec![String::new()]].concat(), Ok(Content::Other(0)));
    }

    /// Calls `read` for one upload, or for an archive inside one. If that fails, everything that it
    /// added is replaced by one refused item.
    fn read_or_refuse(
        &mut self,
        path: Vec<String>,
        read: impl FnOnce(&mut Self, &[String]) -> Result<()>,
    ) {
        let (before, class) = (self.items.len(), self.budget);
        let is_upload = self.depth == 1;
        self.budget = if is_upload { UPLOAD_BUDGET } else { class };
        self.depth += 1;
        let outcome = read(self, &path);
        self.depth -= 1;
        self.budget = if is_upload { class } else { self.budget };
        match outcome {
            Ok(()) if self.items.len() > before => {}
            Ok(()) => self.add_folder_marker(path),
            Err(why) => {
                self.items.truncate(before);
                self.add(path, Err(why));
            }
        }
    }

    /// Lists a folder on disk. Links are followed only at the top level, where the instructor made
    /// them.
    fn folder(&mut self, folder: &Path, prefix: &[String]) -> Result<()> {
        ensure!(prefix.len() <= MAX_PATH_DEPTH, "is more than {MAX_PATH_DEPTH} folders deep");
        let mut entries = fs::read_dir(folder)?.collect::<Result<Vec<_>, _>>()?;
        entries.sort_by_key(fs::DirEntry::file_name);
        for entry in entries {
            let (name, file): (String, _) =
                (entry.file_name().to_string_lossy().nfc().collect(), entry.path());
            if is_ignored(&name) {
                continue;
            }
            self.count_entry()?;
            let path = [prefix, std::slice::from_ref(&name)].concat();
            let metadata = if prefix.is_empty() { fs::metadata(&file) } else { entry.metadata() };
            match (metadata, archive(&name)) {
                (Ok(metadata), _) if metadata.is_dir() && prefix.is_empty() => {
                    // Skip the `grade` command's results folder, in case it is among the
                    // submissions.
                    if !file.join("runs").is_dir() || !file.join("overrides.toml").is_file() {
                        self.student_folder(&file, path);
                    }
                }
                (Ok(metadata), _) if metadata.is_dir() => self.folder(&file, &path)?,
                (Ok(metadata), _) if metadata.is_symlink() => self.add(path, Ok(Content::Link)),
                (Ok(metadata), Some((_, kind))) if metadata.is_file() => self
                    .read_or_refuse(path, |walk, path| {
                        walk.unpack(kind, BufReader::new(File::open(&file)?), path)
                    }),
                (Ok(metadata), None) if metadata.is_file() => {
                    let content = self.text(&path, || Ok(File::open(&file)?));
                    self.add(path, content);
                }
                (Ok(_), _) => self.add(path, Ok(Content::Other(0))),
                (Err(error), _) => self.add(path, Err(anyhow!("cannot be read: {error}"))),
            }
        }
        Ok(())
    }

    /// Lists a top-level folder. It may turn out to wrap the whole class, so it gets a class's
    /// budget, and each archive in it counts as an upload.
    fn student_folder(&mut self, folder: &Path, path: Vec<String>) {
        self.read_or_refuse(path, |walk, path| {
            (walk.budget, walk.depth) = (CLASS_BUDGET, 1);
            let outcome = walk.folder(folder, path);
            walk.depth = 2;
            outcome
        });
    }

    fn unpack(
        &mut self,
        kind: ArchiveFormat,
        reader: impl Read + Seek,
        prefix: &[String],
    ) -> Result<()> {
        ensure!(self.depth <= MAX_ARCHIVE_DEPTH, "lies inside too many other archives");
        match kind {
            ArchiveFormat::Zip => self.zip(reader, prefix),
            ArchiveFormat::Tar => self.tar(reader, prefix),
            ArchiveFormat::TarGz => self.tar(flate2::read::MultiGzDecoder::new(reader), prefix),
            ArchiveFormat::Unsupported => bail!("is not a zip or a tar.gz"),
        }
    }

    fn zip(&mut self, reader: impl Read + Seek, prefix: &[String]) -> Result<()> {
        let mut zip = zip::ZipArchive::new(reader).context("is a damaged zip")?;
        for index in 0..zip.len() {
            self.count_entry()?;
            let entry = zip.by_index_raw(index).context("is a damaged zip")?;
            // macOS writes names in UTF-8 without setting the zip's flag for that.
            let name = str::from_utf8(entry.name_raw()).unwrap_or(entry.name()).to_owned();
            let (is_link, is_folder, size) =
                (entry.is_symlink(), name.ends_with(['/', '\\']), entry.size());
            drop(entry);
            let Some(inner) = split_entry_name(&name)? else { continue };
            if is_link {
                self.add([prefix, &inner].concat(), Ok(Content::Link));
            } else if is_folder {
                self.add_folder_marker([prefix, &inner].concat());
            } else {
                self.file([prefix, &inner].concat(), size, || {
                    zip.by_index(index).context("cannot be read")
                });
            }
        }
        Ok(())
    }

    fn tar(&mut self, reader: impl Read, prefix: &[String]) -> Result<()> {
        let remaining = Cell::new(MAX_TAR_HEADER_BYTES);
        let mut tar = tar::Archive::new(LimitedReader { reader, remaining: &remaining });
        for entry in tar.entries()? {
            let entry = entry.context("is a damaged tar")?;
            self.count_entry()?;
            self.count_unpacked(entry.size())?;
            remaining.set(entry.size() + MAX_TAR_HEADER_BYTES);
            let Some(inner) = split_entry_name(&String::from_utf8_lossy(&entry.path_bytes()))?
            else {
                continue;
            };
            let kind = entry.header().entry_type();
            if kind.is_symlink() || kind.is_hard_link() {
                self.add([prefix, &inner].concat(), Ok(Content::Link));
            } else if kind.is_dir() {
                self.add_folder_marker([prefix, &inner].concat());
            } else if kind.is_file() {
                self.file([prefix, &inner].concat(), entry.size(), || Ok(entry));
            }
        }
        Ok(())
    }

    /// Adds one file of an archive, which may itself be an archive.
    fn file<R: Read>(&mut self, path: Vec<String>, size: u64, open: impl FnOnce() -> Result<R>) {
        match path.last().and_then(|name| archive(name)) {
            Some((_, kind)) => self.read_or_refuse(path, |walk, path| {
                let too_large = format!("is larger than {} MB", MAX_ARCHIVE_BYTES / MEGABYTE);
                ensure!(size <= MAX_ARCHIVE_BYTES, too_large);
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

    /// Reads the text of a file that may be a student's work. Of any other file it keeps at most a
    /// checksum.
    fn text<R: Read>(
        &mut self,
        path: &[String],
        open: impl FnOnce() -> Result<R>,
    ) -> Result<Content> {
        match locate(path, self.exercises) {
            Some(_) => self.read(open),
            // Misplaced files may use only half of the budget, so they never crowd out the
            // student's real work.
            None if may_be_work(path) && self.budget.text_bytes > UPLOAD_BUDGET.text_bytes / 2 => {
                Ok(self.read(open).unwrap_or(Content::Other(0)))
            }
            None if is_in_course_owned_folder(path) => Ok(Content::Other(0)),
            // A damaged file that is not needed must not make the upload unreadable.
            None => Ok(Content::Other(self.checksum(open).unwrap_or(0))),
        }
    }

    fn checksum<R: Read>(&mut self, open: impl FnOnce() -> Result<R>) -> Result<u32> {
        let limit = self.budget.checksummed_bytes.min(MAX_SOURCE_BYTES);
        let mut reader = flate2::CrcReader::new(open()?.take(limit));
        let copied = io::copy(&mut reader, &mut io::sink());
        self.budget.checksummed_bytes -= u64::from(reader.crc().amount());
        Ok(copied.map(|_| reader.crc().sum())?)
    }

    fn read<R: Read>(&mut self, open: impl FnOnce() -> Result<R>) -> Result<Content> {
        // Check the budget first, so that nothing more is read once it is used up.
        let limit = || format!("takes the sources past {} MB", UPLOAD_BUDGET.text_bytes / MEGABYTE);
        ensure!(self.budget.text_bytes > 0, limit());
        let mut bytes = Vec::new();
        let read = open()?.take(MAX_SOURCE_BYTES + 1).read_to_end(&mut bytes);
        self.budget.text_bytes = self.budget.text_bytes.saturating_sub(bytes.len() as u64);
        ensure!(read.context("is damaged")? as u64 <= MAX_SOURCE_BYTES, "is larger than 1 MB");
        Ok(Content::Text(host::files::decode(&bytes)))
    }
}

/// A reader that fails after `remaining` bytes. The tar crate would otherwise read a long name or
/// an extended header of any size into memory.
struct LimitedReader<'a, R> {
    reader: R,
    remaining: &'a Cell<u64>,
}

impl<R: Read> Read for LimitedReader<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.reader.read(buffer)?;
        let remaining = self.remaining.get().checked_sub(length as u64);
        self.remaining.set(remaining.ok_or_else(|| io::Error::other("a header is too long"))?);
        Ok(length)
    }
}
