//! Puts events into words: the rows that every timeline is drawn from.

use std::{sync::Arc, time::Duration};

use crate::{
    Change, Event, EventId, Reply, Request, Verb, What,
    text::{count, printable, short_uid, singular},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lane {
    Probe,
    Server,
    Drill,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Row {
    pub event: EventId,
    /// The time since the probe started. Set-up comes before that, and has none.
    pub at: Option<Duration>,
    pub lane: Lane,
    /// `server`, `drill`, or the probe's name.
    pub who: String,
    /// The names of the host and its members. Empty in a run with one cluster.
    pub clusters: Arc<[String]>,
    /// Which of those the row is about, if any.
    pub cluster: Option<usize>,
    pub text: String,
    /// The code of the finding that points here.
    pub flag: Option<String>,
    /// Whether this is something on the wire, as opposed to a mark or a remark.
    pub travels: bool,
    /// The text without names and versions, such as `GET configmap`. A run of rows with one shape
    /// may be folded, and the fold shows it. `None` is a landmark.
    pub(crate) shape: Option<String>,
}

impl Row {
    /// Whether this is the drill's work before the probe starts.
    pub fn is_set_up(&self) -> bool {
        self.at.is_none() && self.lane == Lane::Drill && self.flag.is_none()
    }
}

/// The zero of the timeline's clock, as the events go by.
#[derive(Clone, Copy, Default)]
struct Clock(Option<Duration>);

impl Clock {
    fn tick(&mut self, event: &Event) -> Option<Duration> {
        match event.what {
            What::Scene { fresh: true, .. } => self.0 = None,
            What::Started { .. } => self.0 = self.0.or(Some(event.at())),
            _ => {}
        }
        self.0.map(|zero| event.at().saturating_sub(zero))
    }
}

/// The time that timelines show for the event `id`.
pub fn time_in_scene(events: &[Event], id: EventId) -> Duration {
    let mut clock = Clock::default();
    let times = events.iter().take(id + 1).map(|event| clock.tick(event));
    times.last().flatten().unwrap_or_default()
}

/// Turns events into rows one at a time, so that it also serves a run that is still going on.
#[derive(Default)]
pub struct Rows {
    clock: Clock,
    clusters: Arc<[String]>,
}

impl Rows {
    /// The row for the event `id`, if it has one. Call it for each event in order.
    pub fn next(&mut self, events: &[Event], id: EventId) -> Option<Row> {
        let event = &events[id];
        let at = self.clock.tick(event);
        if let What::Members { names } = &event.what {
            let members = names.iter().map(|name| printable(name));
            self.clusters = ["host".to_owned()].into_iter().chain(members).collect();
        }
        let name = cluster_of(events, &event.what).filter(|_| !self.clusters.is_empty());
        let cluster = name.map(|name| self.clusters.iter().position(|it| it == name).unwrap_or(0));
        // The same thing in two clusters is two pieces of news.
        let within = match cluster {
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
            flag: None,
            travels: matches!(
                event.what,
                What::Request(_) | What::Reply(_) | What::Delivered { .. }
            ),
            shape: shape.map(|shape| printable(&shape) + &within),
        };
        let drill = |text: String| row(Lane::Drill, "drill", text, None);
        Some(match &event.what {
            What::Started { who } => row(Lane::Probe, who, "starts".into(), None),
            What::Exited { who, status } => row(Lane::Probe, who, status.clone(), None),
            What::Request(request) if request.verb != Verb::Other => {
                let shape = Some(request_shape(request));
                row(Lane::Probe, &request.who, request_text(request), shape)
            }
            What::Reply(reply) => {
                let request = request_at(events, reply.request)?;
                let source = if reply.injected { " (injected)" } else { "" };
                let shape = format!("{}{source} to {}", reply.status, request_shape(request));
                row(Lane::Server, "server", reply_text(request, reply)?, Some(shape))
            }
            What::Delivered { watch, kind, name, version } => {
                let resource = &request_at(events, *watch)?.resource;
                let text = match kind.as_str() {
                    "BOOKMARK" => format!("BOOKMARK {resource} at version {version}"),
                    "ERROR" => format!("ERROR {name}"),
                    _ => format!("{kind} {} {name}", singular(resource)),
                };
                row(Lane::Server, "server", text, Some(format!("{kind} {}", singular(resource))))
            }
            What::Mark(mark) => {
                let fields = mark.fields.iter().map(|field| short_uid(field));
                let words: Vec<&str> = [mark.word.as_str()].into_iter().chain(fields).collect();
                row(Lane::Probe, &mark.who, words.join(" "), Some(mark.word.clone()))
            }
            What::Log { who, line } => {
                row(Lane::Probe, who, format!("log: {line}"), Some("log line".into()))
            }
            What::Schedule { key, title } => drill(format!("gives {key} a schedule: {title}")),
            What::Asked { line, .. } => drill(format!("asks {line}")),
            What::Change(Change { verb, resource, name, quiet: false, .. }) => {
                let does = match verb {
                    Verb::Create => "creates",
                    Verb::Delete => "deletes",
                    _ => "edits",
                };
                let text = format!("{does} {} {name}", singular(resource));
                row(Lane::Drill, "drill", text, Some(format!("{does} {resource}")))
            }
            What::Drill { text } | What::Fault { text, .. } | What::Lifted { text, .. }
                if !text.is_empty() =>
            {
                drill(text.clone())
            }
            What::Finding(finding) if finding.about.is_empty() => {
                Row { flag: Some(printable(&finding.code)), ..drill("stops here".into()) }
            }
            _ => return None,
        })
    }
}

/// The probe's request that is the event `id`, if it is one.
pub fn request_at(events: &[Event], id: EventId) -> Option<&Request> {
    match &events.get(id)?.what {
        What::Request(request) => Some(request),
        _ => None,
    }
}

fn cluster_of<'a>(events: &'a [Event], what: &'a What) -> Option<&'a str> {
    match what {
        What::Request(Request { cluster, .. }) | What::Change(Change { cluster, .. }) => {
            Some(cluster)
        }
        What::Reply(Reply { request, .. })
        | What::Delivered { watch: request, .. }
        | What::Fault { request, .. } => Some(&request_at(events, *request)?.cluster),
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

/// A plain success goes without saying, except for a list: its arrival is part of every story.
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
        false => format!("{objects} at version {}", reply.version),
    })
}
