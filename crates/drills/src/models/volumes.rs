//! The model and the workloads for Volumes. A Volume is a custom resource that asks for one disk in
//! the lab's cloud service, which is outside the cluster. The disk has the Volume's name, and an ID
//! that the cloud chooses.

use std::{collections::HashSet, time::Duration};

use explore::text;
use lab::name_of;
use serde_json::{Value, json};
use trace::{DrillWrite, EventKind, ObservedObject, Verb};

use crate::{
    models::{edges, other_writers, owners::custom_resource},
    script::*,
};

const DUPLICATE_DISK: FindingType = FindingType::new(
    "duplicate-disk",
    "Find the create that made the first disk. What did your probe still know about it at {event_time}?",
);
pub const DISK_LEAKED: FindingType = FindingType::new(
    "disk-leaked",
    "Once the Volume is gone, nothing refers to that disk. What did your cleanup know about it?",
);
const DISK_DESTROYED: FindingType = FindingType::new(
    "disk-destroyed",
    "That disk held the Volume's data. Why did your probe think that it was not needed?",
);

pub const VOLUME: ObjectLocator = custom_resource("Volume", "volumes");
pub const DISK: ObjectLocator = ObjectLocator::new("", "Disk", "disks").in_cloud();

pub const RETRY: Duration = Duration::from_millis(200);

pub const MODEL: Model = Model {
    owner: VOLUME,
    related: &[DISK],
    wanted,
    invariants: &[
        OwnerInvariant::new(DUPLICATE_DISK, |view, change| {
            change.result(DISK).filter(|_| change.before.is_none())?;
            let is_another = |it: &&Value| name_of(it) != change.name && !is_terminating(it);
            let first = disks(view).into_iter().find(is_another)?;
            Some(format!(
                "created the disk {}, although {} already existed",
                change.name,
                name_of(first)
            ))
        }),
        other_writers::NO_DUPLICATE_ENTRY,
    ],
};

/// The disks that have the Volume's name.
pub fn disks<'a>(view: &OwnerView<'a>) -> Vec<&'a Value> {
    Vec::from_iter(view.all(DISK).into_iter().filter(|it| it["spec"]["name"] == view.owner_name))
}

fn wanted(view: &OwnerView) -> Progress {
    let (name, disks) = (view.owner_name, disks(view));
    let Some(volume) = view.live(VOLUME) else {
        view.get(VOLUME).map_or(Ok(()), other_writers::has_only_foreign_finalizers)?;
        let left = |disk: &&Value| {
            format!("{name} had been deleted, but its disk {} still existed", name_of(disk))
        };
        return disks.first().map_or(Ok(()), |disk| Err(left(disk).into()));
    };
    has_field(name, "the number of its disks", disks.len(), 1)?;
    let (id, disk) = (name_of(disks[0]), &disks[0]["spec"]);
    has_field(id, "state", disk["state"].clone(), "ready")?;
    has_field(id, "gigabytes", disk["gigabytes"].clone(), volume["spec"]["gigabytes"].clone())?;
    has_field(name, "status.diskId", volume["status"]["diskId"].clone(), id)
}

/// Sets a polling interval that no test reaches, so that a poll cannot hide a missing retry.
pub fn configure(lab: &Lab) {
    lab.set_env_millis("LAB_RETRY_MS", RETRY);
    lab.set_env_millis("LAB_POLL_MS", Duration::from_hours(1));
    lab.caption_writes(|write| {
        let after = write.after.as_ref()?;
        let status = ["diskId", "pendingKey"]
            .map(|it| Some(format!("{it} {}", after["status"][it].as_str()?)));
        match write.effect {
            Effect::Created => Some(format!("created {}", write.name)),
            Effect::Nothing => Some("no change".into()),
            _ if write.before.as_ref()?["status"] == after["status"] => None,
            _ => Some(Vec::from_iter(status.into_iter().flatten()).join(", ")),
        }
    });
}

/// Enforces that a disk lives exactly as long as its Volume. The cluster and the cloud share no order of
/// versions, so this goes by the order of events, and no name may be used twice.
pub fn enforce_lifetimes(lab: &Lab) {
    let mut disks = Vec::<Value>::new();
    lab.never_event(DISK_LEAKED, move |event| {
        let EventKind::Observed(ObservedObject { resource, object, gone, .. }) = event else { return None };
        if resource == DISK.plural {
            disks.retain(|it| name_of(it) != name_of(object));
            disks.extend((!gone).then(|| object.clone()));
            return None;
        }
        let (volume, mut disks) = (name_of(object), disks.iter());
        let disk = name_of(disks.find(|it| *gone && it["spec"]["name"] == volume)?);
        Some(format!("At {{event_time}} the Volume {volume} disappeared, while its disk {disk} still existed."))
    });
    let mut deleted = HashSet::new();
    lab.never_event(DISK_DESTROYED, move |event| match event {
        EventKind::DrillWrite(DrillWrite { verb: Verb::Delete, name, .. }) => {
            deleted.insert(name.clone());
            None
        }
        EventKind::Observed(ObservedObject { resource, object, gone: false, .. }) => {
            let (disk, volume) = (name_of(object), text(&object["spec"]["name"]));
            (resource == DISK.plural && is_terminating(object) && !deleted.contains(volume))
                .then(|| format!("At {{event_time}} your probe deleted the disk {disk}, although {volume} had not been deleted."))
        }
        _ => None,
    });
}

fn create(view: &OwnerView) -> Vec<Operation> {
    vec![VOLUME.create(view.owner_name, json!({ "spec": { "gigabytes": 10 } }))]
}

fn resize<const CHANGE: i64>(view: &OwnerView) -> Vec<Operation> {
    vec![VOLUME.edit(view.owner_name, &format!("gigabytes {CHANGE:+}"), |volume| {
        let size = &mut volume["spec"]["gigabytes"];
        *size = json!(size.as_i64().expect("the schema requires it") + CHANGE);
    })]
}

fn delete(view: &OwnerView) -> Vec<Operation> {
    vec![VOLUME.delete(view.owner_name)]
}

/// Someone deletes the disk in the cloud, just before `step`.
fn without_its_disk(view: &OwnerView, step: Step) -> Vec<Operation> {
    disks(view).into_iter().map(|disk| DISK.delete(name_of(disk))).chain(step(view)).collect()
}

const RACES: &[ConcurrentChange] = &[
    ConcurrentChange::new("the Volume is deleted", delete),
    ConcurrentChange::new("the Volume is resized", resize::<1>).only_on("disks"),
];

pub const WORKLOADS: &[Workload] = &[
    Workload::new("a Volume is created", &[create]).racing(RACES),
    Workload::new("the Volume is resized", &[create, resize::<5>]),
    Workload::new("the Volume is deleted", &[create, delete]),
    Workload::new(
        "the disk is lost, and the Volume is resized",
        &[create, |view| without_its_disk(view, resize::<5>)],
    ),
];

pub fn generator() -> Generator {
    let lose_disk = |view: &OwnerView| without_its_disk(view, resize::<1>);
    let edits = vec![
        Edit::new("it grows", resize::<5>),
        Edit::new("it shrinks", resize::<-2>),
        Edit::new("its disk is lost twice, and it is resized each time", lose_disk).then(lose_disk),
        Edit::new("it is deleted, and created again", delete).then(create),
        edges::annotated(VOLUME),
    ];
    let with_a_foreign_finalizer = |view: &OwnerView| {
        let mut writes = vec![other_writers::add_finalizer(VOLUME, view.owner_name, "backup")];
        writes.extend(delete(view));
        writes
    };
    let deletions = vec![
        Edit::new("it is deleted", delete),
        Edit::new("its disk is lost, and it is deleted", |view| without_its_disk(view, delete)),
        Edit::new("it is deleted, and another finalizer keeps it", with_a_foreign_finalizer),
    ];
    Generator { deletions, ..Generator::new(vec![Edit::new("a Volume is created", create)], edits) }
}
