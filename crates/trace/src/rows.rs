//! Converts the events of a trace (the record of one test run) into the rows of text that every
//! timeline is drawn from. The *probe* is the program under test, the *drill* is the script that
//! tests it, and a *scene* is one titled section of that script.

use std::{sync::Arc, time::Duration};

use crate::{
    DrillWrite, Event, EventId, EventKind, Reply, Request, Verb, WebhookAnswer, WebhookCall,
    text::{count, printable, short_uid, singular},
};

/// The column of a timeline, which shows who acted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lane {
    Probe,
    Server,
    Drill,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Row {
    pub event: EventId,
    /// The time since the probe started. `None` during set-up, before that.
    pub at: Option<Duration>,
    pub lane: Lane,
    /// `server`, `drill`, or the probe's name.
    pub who: String,
    /// The names of the clusters in a multi-cluster run. Empty in a run with one cluster.
    pub clusters: Arc<[String]>,
    /// The index in `clusters` of the cluster that the row is about.
    pub cluster: Option<usize>,
    pub text: String,
    /// The code of the finding (a reported failure) that points at this row.
    pub finding_code: Option<String>,
    /// Whether the row is a request, a reply, a watch event, or a call to a webhook or its answer.
    pub is_traffic: bool,
    /// The text without names and versions, such as `GET configmap`. Consecutive rows with the same
    /// shape may be folded into one line. A row with `None` is never folded.
    pub(crate) shape: Option<String>,
}

impl Row {
    /// Whether this is the drill's work before the probe starts.
    pub fn is_set_up(&self) -> bool {
        self.at.is_none() && self.lane == Lane::Drill && self.finding_code.is_none()
    }
}

/// Tracks the time from which the timeline counts: the first start of a probe in the scene.
#[derive(Clone, Copy, Default)]
struct Clock(Option<Duration>);

impl Clock {
    fn tick(&mut self, event: &Event) -> Option<Duration> {
        match event.kind {
            EventKind::Scene { fresh: true, .. } => self.0 = None,
            EventKind::Started { .. } => self.0 = self.0.or(Some(event.at())),
            _ => {}
        }
        self.0.map(|zero| event.at().saturating_sub(zero))
    }
}

/// The time that timelines show for the event `id`, or zero if it is part of the set-up.
pub fn time_in_scene(events: &[Event], id: EventId) -> Duration {
    let mut clock = Clock::default();
    let times = events.iter().take(id + 1).map(|event| clock.tick(event));
    times.last().flatten().unwrap_or_default()
}

/// Converts events one at a time, so that it also works while a run is in progress.
#[derive(Default)]
pub struct RowBuilder {
    clock: Clock,
    clusters: Arc<[String]>,
}

impl RowBuilder {
    /// The row for the event `id`, if it has one. Call it for each event in order.
    pub fn next(&mut self, events: &[Event], id: EventId) -> Option<Row> {
        let event = &events[id];
        let at = self.clock.tick(event);
        if let EventKind::Members { names } = &event.kind {
            let members = names.iter().map(|name| printable(name));
            self.clusters = ["host".to_owned()].into_iter().chain(members).collect();
        }
        let name = cluster_of(events, &event.kind).filter(|_| !self.clusters.is_empty());
        let cluster = name.map(|name| self.clusters.iter().position(|it| it == name).unwrap_or(0));
        // The shape includes the cluster, so that rows from different clusters are not folded
        // together.
        let cluster_suffix = match cluster {
            Some(member @ 1..) => format!(" in {}", self.clusters[member]),
            _ => String::new(),
        };
        let row = |lane, who: &str, text: String, shape: Option<String>| Row {
            event: id,
            at,
            lane,
            who: printable(who),
            clusters: self.clusters.clone(),
            cluster,
            text: printable(&text),
            finding_code: None,
            is_traffic: matches!(
                event.kind,
                EventKind::Request(_)
                    | EventKind::Reply(_)
                    | EventKind::Delivered { .. }
                    | EventKind::WebhookCall(_)
                    | EventKind::WebhookAnswer(WebhookAnswer { allowed: Some(_), .. })
            ),
            shape: shape.map(|shape| printable(&shape) + &cluster_suffix),
        };
        let drill = |text: String| row(Lane::Drill, "drill", text, None);
        Some(match &event.kind {
            EventKind::Started { who } => row(Lane::Probe, who, "starts".into(), None),
            EventKind::Exited { who, status } => row(Lane::Probe, who, status.clone(), None),
            EventKind::Request(request) if request.verb != Verb::Other => {
                let shape = Some(request_shape(request));
                row(Lane::Probe, &request.who, request_text(request), shape)
            }
            EventKind::Reply(reply) => {
                let request = request_at(events, reply.request)?;
                let source = if reply.injected { " (injected)" } else { "" };
                let shape = format!("{}{source} to {}", reply.status, request_shape(request));
                row(Lane::Server, "server", reply_text(request, reply)?, Some(shape))
            }
            EventKind::Delivered { watch, kind, name, version } => {
                let resource = &request_at(events, *watch)?.resource;
                let text = match kind.as_str() {
                    "BOOKMARK" => format!("BOOKMARK {resource} at version {version}"),
                    "ERROR" => format!("ERROR {name}"),
                    _ => format!("{kind} {} {name}", singular(resource)),
                };
                row(Lane::Server, "server", text, Some(format!("{kind} {}", singular(resource))))
            }
            EventKind::WebhookCall(WebhookCall { operation, resource, name }) => {
                let text = format!("calls the webhook: {operation} {} {name}", singular(resource));
                row(Lane::Server, "server", text, None)
            }
            EventKind::WebhookAnswer(WebhookAnswer { name, allowed, message }) => match allowed {
                Some(true) => row(Lane::Probe, "probe", format!("allows {name}"), None),
                Some(false) => row(Lane::Probe, "probe", format!("denies {name}: {message}"), None),
                None => row(
                    Lane::Server,
                    "server",
                    format!("gets no answer for {name}: {message}"),
                    None,
                ),
            },
            EventKind::Mark(mark) => {
                let fields = mark.fields.iter().map(|field| short_uid(field));
                let words: Vec<&str> = [mark.word.as_str()].into_iter().chain(fields).collect();
                row(Lane::Probe, &mark.who, words.join(" "), Some(mark.word.clone()))
            }
            EventKind::Log { who, line } => {
                row(Lane::Probe, who, format!("log: {line}"), Some("log line".into()))
            }
            EventKind::Schedule { key, title } => drill(format!("starts a run for {key}: {title}")),
            EventKind::Input { line, .. } => drill(format!("sends {line}")),
            EventKind::DrillWrite(DrillWrite { verb, resource, name, quiet: false, .. }) => {
                let action = match verb {
                    Verb::Create => "creates",
                    Verb::Delete => "deletes",
                    _ => "edits",
                };
                let text = format!("{action} {} {name}", singular(resource));
                row(Lane::Drill, "drill", text, Some(format!("{action} {resource}")))
            }
            EventKind::Note { text }
            | EventKind::FaultFired { text, .. }
            | EventKind::FaultLifted { text, .. }
                if !text.is_empty() =>
            {
                drill(text.clone())
            }
            EventKind::Finding(finding) if finding.about.is_empty() => {
                Row { finding_code: Some(printable(&finding.code)), ..drill("stops here".into()) }
            }
            _ => return None,
        })
    }
}

/// The probe's request that is the event `id`, if it is one.
pub fn request_at(events: &[Event], id: EventId) -> Option<&Request> {
    match &events.get(id)?.kind {
        EventKind::Request(request) => Some(request),
        _ => None,
    }
}

fn cluster_of<'a>(events: &'a [Event], event_kind: &'a EventKind) -> Option<&'a str> {
    match event_kind {
        EventKind::Request(Request { cluster, .. })
        | EventKind::DrillWrite(DrillWrite { cluster, .. }) => Some(cluster),
        EventKind::Reply(Reply { request, .. })
        | EventKind::Delivered { watch: request, .. }
        | EventKind::FaultFired { request, .. } => Some(&request_at(events, *request)?.cluster),
        _ => None,
    }
}

fn request_shape(request: &Request) -> String {
    let Request { verb, resource, subresource, .. } = request;
    match verb {
        Verb::List | Verb::Watch | Verb::DeleteCollection => format!("{verb} {resource}"),
        _ if subresource.is_empty() => format!("{verb} {}", singular(resource)),
        _ => format!("{verb} {}/{subresource}", singular(resource)),
    }
}

fn request_text(request: &Request) -> String {
    let Request { verb, resource, name, version, .. } = request;
    match verb {
        Verb::List if request.continues => format!("LIST {resource}, next page"),
        Verb::List | Verb::DeleteCollection => format!("{verb} {resource}"),
        Verb::Watch if request.starts_list() => format!("LIST and WATCH {resource} in one stream"),
        Verb::Watch if version.is_empty() => format!("WATCH {resource} with no version"),
        Verb::Watch => format!("WATCH {resource} from version {version}"),
        _ if request.subresource.is_empty() => format!("{verb} {} {name}", singular(resource)),
        _ => format!("{verb} {} {name}/{}", singular(resource), request.subresource),
    }
}

/// The text for a reply. Successful replies get no row, except for lists, since the time at which a
/// list arrives often matters.
fn reply_text(request: &Request, reply: &Reply) -> Option<String> {
    if request.verb == Verb::Other {
        return None;
    }
    if !reply.succeeded() {
        let source = if reply.injected { " (injected)" } else { "" };
        return Some(match reply.status {
            0 => format!("{}{source}", reply.message),
            status => format!("{status} {}{source}", reply.message),
        });
    }
    let objects = count(reply.count.filter(|_| request.verb == Verb::List)?, &request.resource);
    Some(match reply.more {
        true => format!("{objects}, more to come"),
        false if reply.version.is_empty() => objects,
        false => format!("{objects} at version {}", reply.version),
    })
}
