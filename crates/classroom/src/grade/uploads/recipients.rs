//! Matches uploads to the students who get a grade for them. An upload belongs to one student, or
//! to every member of a group. Uploads may be named by a learning management system (LMS), Canvas
//! or Moodle.

use std::rc::Rc;

use submissions::Lms;

use super::upload::Upload;
use crate::{
    roster::{Person, Timing},
    sheet::normalise,
};

/// Someone who gets a grade.
#[derive(Clone, Default)]
pub struct Recipient {
    pub id: String,
    pub name: String,
    /// Empty unless the upload is a group's.
    pub group: String,
    /// The members of a group share one upload. It is empty for a student who submitted nothing.
    pub upload: Rc<Upload>,
    /// Other names for the upload that the instructor may use in `overrides.toml` and `marks.toml`,
    /// lowest priority first.
    pub aliases: Vec<String>,
    /// Whether Moodle's exported grade book says that the submission was on time.
    pub timing: Timing,
    /// The time of the submission that `timing` describes.
    pub submitted: String,
    /// Why the upload may not be the right one.
    pub match_warnings: Vec<String>,
}

/// How an upload matches a student. A later variant is a better match.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Match {
    Group,
    Own,
}

/// The upload that was chosen for a student.
struct Assignment<'a> {
    person: &'a Person,
    upload: usize,
    warnings: Vec<String>,
}

/// Combines the students of the roster with those of the grade book. The roster's name and group
/// take priority.
pub fn merge_people(roster: Vec<Person>, mut gradebook: Vec<Person>) -> Vec<Person> {
    for person in roster {
        let known = gradebook.extract_if(.., |it| it.id == person.id).next().unwrap_or_default();
        let or = |own: String, other| if own.is_empty() { other } else { own };
        let (name, group) = (or(person.name, known.name), or(person.group, known.group));
        gradebook.push(Person { name, group, id: person.id, upload: person.upload, ..known });
    }
    gradebook
}

fn match_of(person: &Person, upload: &Upload, people: &[Person]) -> Option<Match> {
    let is_named =
        |name: &str| !normalise(name).is_empty() && normalise(name) == normalise(&upload.name);
    let has_its_id = person.id == upload.id.trim_start_matches('0') || person.id == upload.id;
    // Moodle numbers groups and participants separately, so only the name shows which of the two an
    // id is.
    let may_be_group_upload =
        upload.lms == Lms::Moodle && people.iter().any(|it| !it.group.is_empty());
    let is_own = match may_be_group_upload {
        true => has_its_id && normalise(&upload.name).ends_with(&normalise(&person.name)),
        false => has_its_id,
    };
    let is_listed =
        |it: &Person| it.upload.to_lowercase() == upload.id.to_lowercase() && !it.upload.is_empty();
    let is_listed_by_group_member =
        people.iter().any(|it| is_listed(it) && !it.group.is_empty() && it.group == person.group);
    match () {
        () if is_listed(person) || is_own => Some(Match::Own),
        () if is_named(&person.group) || is_listed_by_group_member => Some(Match::Group),
        () => None,
    }
}

/// A recipient for each of `people` who has an upload, and for each upload that matches nobody, in
/// order of id.
pub fn match_uploads(
    uploads: &[Rc<Upload>],
    people: &[Person],
    has_roster: bool,
) -> Vec<Recipient> {
    let mut assignments: Vec<Assignment> = Vec::new();
    for person in people {
        let match_at = |index: usize| Some((match_of(person, &uploads[index], people)?, index));
        let matches: Vec<(Match, usize)> = (0..uploads.len()).filter_map(match_at).collect();
        let Some(&(_, best)) = matches.iter().max() else { continue };
        let others = matches.iter().filter(|(_, index)| *index != best);
        let warning = |id| format!("The upload {id} may be theirs too, and was not used.");
        let warnings = others.map(|(_, index)| warning(&uploads[*index].id)).collect();
        assignments.push(Assignment { person, upload: best, warnings });
    }

    let mut recipients = Vec::new();
    for (index, upload) in uploads.iter().enumerate() {
        let members: Vec<_> = assignments.iter().filter(|it| it.upload == index).collect();
        let base = Recipient {
            id: upload.id.clone(),
            name: upload.name.clone(),
            upload: upload.clone(),
            ..Recipient::default()
        };
        let is_id_of_a_student = people.iter().any(|it| it.id == upload.id);
        if members.is_empty() {
            let mut unmatched = base.clone();
            if is_id_of_a_student {
                unmatched.id += " (group)";
            }
            if has_roster || is_id_of_a_student {
                let warning = "No student of the class is known by this upload's name.";
                unmatched.match_warnings.push(warning.into());
            }
            recipients.push(unmatched);
        }
        for Assignment { person, warnings, .. } in &members {
            let has_group_name = normalise(&person.group) == normalise(&upload.name);
            let is_shared = members.len() > 1 || (!person.group.is_empty() && has_group_name);
            let group =
                [&person.group, &upload.name].into_iter().find(|it| is_shared && !it.is_empty());
            let is_under_own_id = !is_shared && person.id == upload.id.trim_start_matches('0');
            let name = if person.name.is_empty() || (is_under_own_id && upload.lms != Lms::None) {
                &upload.name
            } else {
                &person.name
            };
            let upload_id = (!is_id_of_a_student).then_some(&upload.id);
            recipients.push(Recipient {
                id: if is_under_own_id { upload.id.clone() } else { person.id.clone() },
                name: name.clone(),
                group: group.cloned().unwrap_or_default(),
                aliases: upload_id.into_iter().chain(group).cloned().collect(),
                timing: person.timing,
                submitted: person.submitted.clone(),
                match_warnings: warnings.clone(),
                ..base.clone()
            });
        }
    }
    recipients.sort_by(|a, b| a.id.cmp(&b.id));
    recipients
}

impl Recipient {
    pub fn without_upload(person: &Person) -> Self {
        let name = if person.name.is_empty() { &person.id } else { &person.name };
        Self { id: person.id.clone(), name: name.clone(), ..Self::default() }
    }

    /// The recipient's group, as if it were one student.
    pub fn as_group(&self) -> Option<Self> {
        let (id, name) = (self.group.clone(), self.group.clone());
        (!id.is_empty()).then(|| Self { id, name, ..self.clone() })
    }

    /// Every name that the instructor may use for this recipient, lowest priority first.
    pub fn keys(&self) -> impl Iterator<Item = &String> {
        self.aliases.iter().chain([&self.id])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn matched(lms: Lms, uploads: &[(&str, &str)], roster: &str) -> Vec<String> {
        let upload = |(id, name): &(&str, &str)| Upload {
            id: id.to_string(),
            name: name.to_string(),
            lms,
            ..Upload::default()
        };
        let uploads: Vec<_> = uploads.iter().map(upload).map(Rc::new).collect();
        let recipients =
            match_uploads(&uploads, &crate::roster::read(roster.as_bytes()).unwrap(), true);
        recipients
            .iter()
            .map(|it| format!("{}<{}{}", it.id, it.upload.id, "?".repeat(it.match_warnings.len())))
            .collect()
    }

    #[test]
    fn a_moodle_team_is_its_members_and_not_the_participant_with_its_number() {
        let roster = "id,name,group\n1,One,Red_team\n2,Two,Red_team\n3,Three,Blue\n4,Four,Green";
        assert_eq!(
            matched(Lms::Moodle, &[("3", "Red team"), ("4", "Gone")], roster),
            ["1<3", "2<3", "4 (group)<4?"]
        );
        assert_eq!(matched(Lms::Moodle, &[("3", "Blue-Three")], roster), ["3<3"]);
    }

    #[test]
    fn a_canvas_group_is_known_by_its_name_and_own_work_is_not_shared() {
        let roster = "name,canvas_user_id,user_id,group_name\nOne,11,s1,Project Group 3\nTwo,12,s2,Project Group 3";
        assert_eq!(matched(Lms::Canvas, &[("12", "projectgroup3")], roster), ["11<12", "12<12"]);
        assert_eq!(matched(Lms::Canvas, &[("12", "two")], roster), ["12<12"]);
    }

    #[test]
    fn a_folder_is_known_by_the_roster() {
        let roster = "id,upload,group\n1,Lab-a,Red\n2,,Red\n3,lab-b,";
        let uploads = [("lab-a", "lab-a"), ("lab-b", "lab-b"), ("lab-c", "lab-c")];
        assert_eq!(
            matched(Lms::None, &uploads, roster),
            ["1<lab-a", "2<lab-a", "3<lab-b", "lab-c<lab-c?"]
        );
    }
}
