//! Gives Tenants a field that the probe's type lacks, and a quota that somebody else has set.

use std::time::Duration;

use probe::tenant::PLAN;
use serde_json::{Value, json};

use crate::{
    story::*,
    sweep::{Chore, Deed, Key, Law, Part, Race, Sweep, laws::Change},
};

pub const DRILL: Drill = Drill {
    exercise: 35,
    topology: Topology::Single,
    grants: &[Grant::within_namespace("lab.example", "tenants")],
    marks: &[],
    script: |lab| Box::pin(run(lab)),
};

const TENANT_WRONG: Rule = Rule::new(
    "tenant-wrong",
    "Nothing was in your probe's way. Does it write the label, and the quota?",
);
const FIELD_ERASED: Rule = Rule::new(
    "field-erased",
    "Open that request in `make page`. What did it say about that field, and what does the server take that to mean?",
);
const FIELD_GIVEN_UP: Rule = Rule::new(
    "field-given-up",
    "Your manager had set that field, and nobody else had. What does an apply say about a field that it leaves out?",
);
const OVERRULED: Rule = Rule::new(
    "overruled",
    "The server knew that another manager had that field. What in your request told it not to mind?",
);

const RETRY: Duration = Duration::from_millis(200);
const TENANT: Part = Part::ours("Tenant", "tenants");
/// A trace has no `managedFields`, so the drill notes here the quota that it has set.
const PROMISED: &str = "other.example/promised";

const NEW: Chore =
    Chore { title: "a Tenant is created", stages: &[create], races: &[PROMISE, RETAIN] };
const RETAINED: Chore = Chore {
    title: "the Tenant uses a new field, and changes its plan",
    stages: &[create, RETAIN.stage, upgrade],
    races: &[PROMISE],
};
const SPECIAL: Chore = Chore {
    title: "the Tenant gets a quota of its own, and changes its plan",
    stages: &[create, PROMISE.stage, upgrade],
    races: &[],
};
const ORDINARY: Chore = Chore {
    title: "that quota is taken away again",
    stages: &[create, PROMISE.stage, withdraw],
    races: &[],
};
const AGREED: Chore = Chore {
    title: "a Tenant that came with its plan's quota changes its plan",
    stages: &[create_with_quota, upgrade],
    races: &[],
};

const SHARED: Chore = Chore {
    title: "someone applies the quota that the Tenant has, and it changes its plan",
    stages: &[create, create_with_quota, upgrade],
    races: &[],
};

const PROMISE: Race = Race { title: "someone sets a quota", on: "", stage: promise };
const RETAIN: Race = Race { title: "someone sets its retention", on: "", stage: retain };

const SWEEP: Sweep = Sweep {
    owner: TENANT,
    contract: is_right,
    laws: &[
        Law(FIELD_ERASED, erases),
        Law(OVERRULED, overrules),
        Law(FIELD_GIVEN_UP, |_, change| has_given_up(change)),
    ],
    chores: &[NEW, RETAINED, SPECIAL, ORDINARY, AGREED, SHARED],
    retry: Some(RETRY),
    loses_replies: true,
};

async fn run(lab: &Lab) -> Outcome {
    lab.set_timer("LAB_RETRY_MS", RETRY);
    lab.caption_writes(|write| {
        let spec = write
            .after
            .as_ref()
            .filter(|_| write.effect != Effect::Nothing)
            .map(|it| it["spec"].to_string().replace(['"', '{', '}'], ""));
        Some(spec.unwrap_or("no change".into()).replace(',', ", ").replace(':', " "))
    });

    lab.scene("A Tenant has only the fields that the probe knows");
    let (name, tenants) =
        (lab.random_name("t"), lab.objects(lab::ResourceType::v1("lab.example", "tenants")));
    let tenant = json!({ "apiVersion": "lab.example/v1", "kind": "Tenant", "metadata": { "name": name }, "spec": { "plan": "small" } });
    tenants.create(tenant).await?;
    let has_quota = async || {
        Ok(has_field(
            &name,
            "spec.quota",
            tenants.get(&name).await?.unwrap_or_default()["spec"]["quota"].clone(),
            10,
        ))
    };
    let steady = lab.enforce(Invariant::on_writes(FIELD_GIVEN_UP, |write| {
        let change = Change {
            resource: &write.resource,
            name: &write.name,
            before: write.before.as_deref(),
            after: write.after.as_deref(),
        };
        Some(format!("At {{at}} your probe {}.", has_given_up(&change)?))
    }));
    lab.measure_reaction_time(lab.start_probe().await?, TENANT_WRONG, has_quota).await?;
    lab.wait_until_idle().await;
    lab.check_invariants().await?;
    lab.stop_enforcing(steady);

    SWEEP.tell(lab, "A newer client uses a newer field", RETAINED).await?;
    SWEEP.tell(lab, "Someone else sets the quota", SPECIAL).await?;
    SWEEP.play(lab).await
}

fn promised(tenant: &Value) -> Option<u64> {
    tenant["metadata"]["annotations"][PROMISED].as_str()?.parse().ok()
}

fn is_right(key: &Key) -> Progress {
    let Some(tenant) = key.get(TENANT) else { return Ok(()) };
    let plan = tenant["spec"]["plan"].clone();
    let quota = promised(tenant).unwrap_or(if plan == "large" { 100 } else { 10 });
    has_field(key.name, "its label", tenant["metadata"]["labels"][PLAN].clone(), plan)?;
    has_field(key.name, "spec.quota", tenant["spec"]["quota"].clone(), quota)
}

fn erases(_: &Key, change: &Change) -> Option<String> {
    let (before, after) = (change.before?, change.after?);
    let theirs = [
        ("spec.retention", "/spec/retention"),
        ("spec.plan", "/spec/plan"),
        ("the label team", "/metadata/labels/team"),
    ];
    let (field, path) =
        theirs.into_iter().find(|(_, path)| before.pointer(path) != after.pointer(path))?;
    let did = if after.pointer(path).is_some() { "changed" } else { "erased" };
    Some(format!(
        "{did} {field} of {}, which had been {}",
        change.name,
        before.pointer(path).unwrap_or(&Value::Null)
    ))
}

fn overrules(_: &Key, change: &Change) -> Option<String> {
    let (theirs, found) = (promised(change.before?)?, &change.after?["spec"]["quota"]);
    (*found != theirs).then(|| {
        format!(
            "changed the quota of {} to {found}, from the {theirs} that somebody else had set",
            change.name
        )
    })
}

fn has_given_up(change: &Change) -> Option<String> {
    let ours = |it: &Value| {
        [
            ("its label", it["metadata"]["labels"][PLAN].is_null()),
            ("its quota", it["spec"]["quota"].is_null()),
        ]
    };
    let ((field, _), _) = ours(change.before?)
        .into_iter()
        .zip(ours(change.after?))
        .find(|((_, lacked), (_, lacks))| !lacked && *lacks)?;
    Some(format!("left {} without {field}", change.name))
}

fn create(key: &Key) -> Vec<Deed> {
    vec![TENANT.create(
        key.name,
        json!({ "metadata": { "labels": { "team": "red" } }, "spec": { "plan": "small" } }),
    )]
}

fn create_with_quota(key: &Key) -> Vec<Deed> {
    let metadata = json!({ "annotations": { PROMISED: "10" } });
    vec![TENANT.create(
        key.name,
        json!({ "metadata": metadata, "spec": { "plan": "small", "quota": 10 } }),
    )]
}

fn retain(key: &Key) -> Vec<Deed> {
    vec![TENANT.edit(key.name, "retention 30d", |it| it["spec"]["retention"] = json!("30d"))]
}

fn upgrade(key: &Key) -> Vec<Deed> {
    vec![TENANT.edit(key.name, "plan large", |it| it["spec"]["plan"] = json!("large"))]
}

fn promise(key: &Key) -> Vec<Deed> {
    vec![TENANT.edit(key.name, "quota 42", |it| {
        (it["spec"]["quota"], it["metadata"]["annotations"][PROMISED]) = (json!(42), json!("42"))
    })]
}

fn withdraw(key: &Key) -> Vec<Deed> {
    vec![TENANT.edit(key.name, "no quota", |it| {
        // To send `null` would be to go on managing the field.
        it["spec"].as_object_mut().map(|spec| spec.remove("quota"));
        it["metadata"]["annotations"] = Value::Null;
    })]
}
