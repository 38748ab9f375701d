//! Whose each upload is: one student's, or every member's of a group.

use submissions::System;

use super::handed_in::HandIn;
use crate::{
    roster::{Person, Timing},
    sheet::plain,
};

/// One row of the grades.
#[derive(Clone)]
pub struct Seat {
    pub id: String,
    pub name: String,
    /// Empty unless the upload is a group's.
    pub group: String,
    /// Its place among the uploads. `None` for a student who handed in nothing.
    pub upload: Option<usize>,
    /// What the instructor's files may call the upload, the weakest first.
    pub aliases: Vec<String>,
    pub timing: Timing,
    /// Identifies the submission that `timing` is about.
    pub submitted: String,
    /// Why the upload may not be the right one.
    pub doubts: Vec<String>,
}

/// In order of strength.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Claim {
    TheirGroups,
    Theirs,
}

/// One list, with what the `roster` and the `book` each know.
pub fn people(roster: Vec<Person>, mut book: Vec<Person>) -> Vec<Person> {
    for person in roster {
        let known = book.extract_if(.., |it| it.id == person.id).next().unwrap_or_default();
        let or = |own: String, other| if own.is_empty() { other } else { own };
        let (name, group) = (or(person.name, known.name), or(person.group, known.group));
        book.push(Person {
            name,
            group,
            timing: known.timing,
            submitted: known.submitted,
            ..person
        });
    }
    book
}

fn claim(person: &Person, upload: &HandIn, people: &[Person]) -> Option<Claim> {
    let is_named = |name: &str| !plain(name).is_empty() && plain(name) == plain(&upload.name);
    let has_its_id = person.id == upload.id.trim_start_matches('0') || person.id == upload.id;
    // Moodle numbers groups and participants apart, so only the name says which a number is.
    let may_be_a_groups =
        upload.system == System::Moodle && people.iter().any(|it| !it.group.is_empty());
    let is_theirs = match may_be_a_groups {
        true => has_its_id && plain(&upload.name).ends_with(&plain(&person.name)),
        false => has_its_id,
    };
    let is_listed =
        |it: &Person| it.upload.to_lowercase() == upload.id.to_lowercase() && !it.upload.is_empty();
    let is_listed_by_a_mate =
        people.iter().any(|it| is_listed(it) && !it.group.is_empty() && it.group == person.group);
    match () {
        () if is_listed(person) || is_theirs => Some(Claim::Theirs),
        () if is_named(&person.group) || is_listed_by_a_mate => Some(Claim::TheirGroups),
        () => None,
    }
}

/// A seat for each of `people` who has an upload, and for each upload that is nobody's, in order of id.
pub fn seats(uploads: &[HandIn], people: &[Person], has_roster: bool) -> Vec<Seat> {
    let mut taken: Vec<(&Person, usize, Vec<String>)> = Vec::new();
    for person in people {
        let claims = uploads
            .iter()
            .enumerate()
            .filter_map(|(at, it)| Some((claim(person, it, people)?, at)));
        let claims: Vec<_> = claims.collect();
        let Some(&(_, best)) = claims.iter().max() else { continue };
        let others = claims.iter().filter(|(_, at)| *at != best);
        taken.push((
            person,
            best,
            others
                .map(|(_, at)| {
                    format!("The upload {} may be theirs too, and was not used.", uploads[*at].id)
                })
                .collect(),
        ));
    }

    let mut seats = Vec::new();
    for (at, upload) in uploads.iter().enumerate() {
        let members: Vec<_> = taken.iter().filter(|(_, chosen, _)| *chosen == at).collect();
        let alone = Seat {
            id: upload.id.clone(),
            name: upload.name.clone(),
            group: String::new(),
            upload: Some(at),
            aliases: Vec::new(),
            timing: Timing::NotStated,
            submitted: String::new(),
            doubts: Vec::new(),
        };
        let is_somebodys_id = people.iter().any(|it| it.id == upload.id);
        if members.is_empty() {
            let id =
                if is_somebodys_id { format!("{} (group)", upload.id) } else { upload.id.clone() };
            let is_doubtful = has_roster || is_somebodys_id;
            let doubts = Vec::from_iter(
                is_doubtful
                    .then(|| "No student of the class is known by this upload's name.".to_owned()),
            );
            seats.push(Seat { id, doubts, ..alone.clone() });
        }
        for (person, _, doubts) in &members {
            let is_shared = members.len() > 1
                || (!person.group.is_empty() && plain(&person.group) == plain(&upload.name));
            let group =
                [&person.group, &upload.name].into_iter().find(|it| is_shared && !it.is_empty());
            let is_under_own_id = !is_shared && person.id == upload.id.trim_start_matches('0');
            let name =
                if person.name.is_empty() || (is_under_own_id && upload.system != System::None) {
                    &upload.name
                } else {
                    &person.name
                };
            seats.push(Seat {
                id: if is_under_own_id { upload.id.clone() } else { person.id.clone() },
                name: name.clone(),
                group: group.cloned().unwrap_or_default(),
                aliases: (!is_somebodys_id)
                    .then_some(&upload.id)
                    .into_iter()
                    .chain(group)
                    .cloned()
                    .collect(),
                timing: person.timing,
                submitted: person.submitted.clone(),
                doubts: doubts.clone(),
                ..alone.clone()
            });
        }
    }
    seats.sort_by(|a, b| a.id.cmp(&b.id));
    seats
}

impl Seat {
    pub fn without_an_upload(person: &Person) -> Self {
        let name = if person.name.is_empty() { &person.id } else { &person.name };
        let (aliases, doubts) = Default::default();
        Self {
            id: person.id.clone(),
            name: name.clone(),
            group: String::new(),
            upload: None,
            aliases,
            timing: Timing::NotStated,
            submitted: String::new(),
            doubts,
        }
    }

    /// The seat's group, as if it were one student.
    pub fn as_its_group(&self) -> Option<Self> {
        let (id, name) = (self.group.clone(), self.group.clone());
        (!id.is_empty()).then(|| Self { id, name, ..self.clone() })
    }

    /// All that the instructor's files may call it, the weakest first.
    pub fn keys(&self) -> impl Iterator<Item = &String> {
        self.aliases.iter().chain([&self.id])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn seated(system: System, uploads: &[(&str, &str)], roster: &str) -> Vec<String> {
        let upload = |(id, name): &(&str, &str)| HandIn {
            id: id.to_string(),
            name: name.to_string(),
            system,
            ..HandIn::default()
        };
        let uploads: Vec<HandIn> = uploads.iter().map(upload).collect();
        let seats = seats(&uploads, &crate::roster::read(roster.as_bytes()).unwrap(), true);
        seats
            .iter()
            .map(|it| {
                format!(
                    "{}<{}{}",
                    it.id,
                    uploads[it.upload.unwrap()].id,
                    "?".repeat(it.doubts.len())
                )
            })
            .collect()
    }

    #[test]
    fn a_moodle_team_is_its_members_and_not_the_participant_with_its_number() {
        let roster = "id,name,group\n1,One,Red_team\n2,Two,Red_team\n3,Three,Blue\n4,Four,Green";
        assert_eq!(
            seated(System::Moodle, &[("3", "Red team"), ("4", "Gone")], roster),
            ["1<3", "2<3", "4 (group)<4?"]
        );
        assert_eq!(seated(System::Moodle, &[("3", "Blue-Three")], roster), ["3<3"]);
    }

    #[test]
    fn a_canvas_group_is_known_by_its_name_and_own_work_is_not_shared() {
        let roster = "name,canvas_user_id,user_id,group_name\nOne,11,s1,Project Group 3\nTwo,12,s2,Project Group 3";
        assert_eq!(seated(System::Canvas, &[("12", "projectgroup3")], roster), ["11<12", "12<12"]);
        assert_eq!(seated(System::Canvas, &[("12", "two")], roster), ["12<12"]);
    }

    #[test]
    fn a_folder_is_known_by_the_roster() {
        let roster = "id,upload,group\n1,Lab-a,Red\n2,,Red\n3,lab-b,";
        let uploads = [("lab-a", "lab-a"), ("lab-b", "lab-b"), ("lab-c", "lab-c")];
        assert_eq!(
            seated(System::None, &uploads, roster),
            ["1<lab-a", "2<lab-a", "3<lab-b", "lab-c<lab-c?"]
        );
    }
}
